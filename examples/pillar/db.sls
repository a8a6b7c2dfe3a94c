app:
  port: 5432
