base:
  '*':
    - app
  'G@role:db':
    - db
