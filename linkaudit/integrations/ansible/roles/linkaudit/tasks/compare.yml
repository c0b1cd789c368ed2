---
- name: Merge the reports
  ansible.builtin.command:
    argv: "{{ [linkaudit_controller_command, 'report', '--compare'] + linkaudit_report_arguments + files }}"
    chdir: "{{ linkaudit_report_dir }}"
    expand_argument_vars: false
  vars:
    files: >-
      {%- set arguments = [] -%}
      {%- for group, hosts in linkaudit_chosen.items() -%}
      {%- for host in hosts if hostvars[host].linkaudit_fetched.dest is defined -%}
      {%- set _ = arguments.append(group ~ '=' ~ hostvars[host].linkaudit_fetched.dest) -%}
      {%- endfor -%}
      {%- endfor -%}
      {{ arguments }}
  register: linkaudit_comparison
  check_mode: false
  changed_when: false
  failed_when: false

- name: Show the differences
  ansible.builtin.debug:
    msg: >-
      {{ (linkaudit_comparison.stdout_lines | default([]) + linkaudit_comparison.stderr_lines | default([]))
         or linkaudit_comparison.msg }}

- name: Require a report from every group
  ansible.builtin.fail:
    msg: "No report from any node of {{ unreported_groups | join(', ') }}."
  vars:
    reported_hosts: >-
      {{ hostvars | dict2items | selectattr('value.linkaudit_fetched.dest', 'defined') | map(attribute='key') }}
    unreported_groups: >-
      {%- set names = [] -%}
      {%- for group, hosts in linkaudit_chosen.items() if not hosts | intersect(reported_hosts) -%}
      {%- set _ = names.append(group) -%}
      {%- endfor -%}
      {{ names }}
  when: unreported_groups | length > 0

- name: Require a complete audit from every chosen node
  ansible.builtin.fail:
    msg: "linkaudit could not audit everything on {{ incomplete | join(', ') }}."
  vars:
    incomplete: >-
      {%- set names = [] -%}
      {%- for host in linkaudit_chosen.values() | flatten | unique
          if hostvars[host].linkaudit_fetched.dest is undefined
          or hostvars[host].linkaudit_run.rc not in [0, 1] -%}
      {%- set _ = names.append(host) -%}
      {%- endfor -%}
      {{ names }}
  when: incomplete | length > 0

- name: Fail on the exit status of the comparison
  ansible.builtin.fail:
    msg: "linkaudit {{ 'found faults' if linkaudit_comparison.rc == 1 else 'could not audit everything' }}."
  when: linkaudit_comparison.rc not in ([0] if linkaudit_fail | bool else [0, 1])
