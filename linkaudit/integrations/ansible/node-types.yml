---
- name: Audit each type of node and show what differs
  hosts: all
  gather_facts: false
  roles:
    - linkaudit
