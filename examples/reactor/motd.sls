# For /srv/salt.
/etc/motd:
  file.managed:
    - contents: This host is managed by Trona.
