---
# On the nodes. These may differ from group to group.
linkaudit_command: linkaudit
linkaudit_arguments: [modules]
linkaudit_environment: {}
linkaudit_login_shell: true

# The node types: by default, every group that has a host in the play.
linkaudit_groups: >-
  {{ ansible_play_hosts_all | map('extract', hostvars, 'group_names') | flatten | unique | sort }}
linkaudit_hosts_per_group: 1

# On the controller.
linkaudit_controller_command: linkaudit
linkaudit_report_dir: "{{ lookup('ansible.builtin.env', 'PWD') }}/linkaudit-reports"
linkaudit_report_arguments: []
linkaudit_fail: true
