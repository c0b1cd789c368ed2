---
- name: Audit this node
  check_mode: false
  block:
    # The report goes through a file, since a login shell may print a banner.
    - name: Create a temporary file for the report
      ansible.builtin.tempfile:
        prefix: linkaudit-
      register: linkaudit_file
      changed_when: false

    - name: Run linkaudit
      ansible.builtin.command:
        argv: >-
          {{ ['bash', '-lc' if linkaudit_login_shell | bool else '-c', 'exec env "$@" >"$0"', linkaudit_file.path]
             + linkaudit_environment.items() | map('join', '=') | list
             + [linkaudit_command] + linkaudit_arguments + ['--format', 'json'] }}
        expand_argument_vars: false
      register: linkaudit_run
      changed_when: false
      failed_when: false

    - name: Show what could not be audited
      ansible.builtin.debug:
        msg: "{{ linkaudit_run.stderr_lines or linkaudit_run.msg }}"
      when: linkaudit_run.rc not in [0, 1]

    - name: Fetch the report
      ansible.builtin.fetch:
        src: "{{ linkaudit_file.path }}"
        dest: "{{ linkaudit_report_dir }}/{{ inventory_hostname }}.json"
        flat: true
      register: linkaudit_fetched
      changed_when: false

  always:
    - name: Remove the file
      ansible.builtin.file:
        path: "{{ linkaudit_file.path }}"
        state: absent
      changed_when: false
      when: linkaudit_file.path is defined
