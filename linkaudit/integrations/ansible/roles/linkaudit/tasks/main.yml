---
- name: Find the reachable nodes
  ansible.builtin.ping:
  ignore_unreachable: true
  register: linkaudit_ping

- name: Select the nodes to audit in each group  # noqa: run-once[task]
  ansible.builtin.set_fact:
    linkaudit_chosen: >-
      {%- set chosen = {} -%}
      {%- for group in linkaudit_groups -%}
      {%- set reachable = [] -%}
      {%- for host in groups[group] | default([]) if host in ansible_play_hosts -%}
      {%- if hostvars[host].linkaudit_ping.ping is defined -%}{%- set _ = reachable.append(host) -%}{%- endif -%}
      {%- endfor -%}
      {%- set _ = chosen.update({group: reachable[:linkaudit_hosts_per_group | int]}) -%}
      {%- endfor -%}
      {{ chosen }}
  run_once: true

- name: Audit the chosen nodes
  ansible.builtin.include_tasks: audit.yml
  when: inventory_hostname in linkaudit_chosen.values() | flatten

- name: Compare the groups  # noqa: run-once[task]
  ansible.builtin.import_tasks: compare.yml
  run_once: true
  delegate_to: localhost
  become: false
