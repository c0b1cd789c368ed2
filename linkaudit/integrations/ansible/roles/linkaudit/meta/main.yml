---
galaxy_info:
  author: The linkaudit project
  description: Audit each type of node with linkaudit and show what differs
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
