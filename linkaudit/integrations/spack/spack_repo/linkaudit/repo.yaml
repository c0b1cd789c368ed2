repo:
  namespace: linkaudit
  api: v2.0
