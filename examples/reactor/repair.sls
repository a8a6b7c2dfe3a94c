# Puts back a managed file that was edited by hand. A hold on `motd` stops it.
# The master's config is in repair.master.conf, and the minions' in repair.minion.conf.
repair:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - mods: motd
      - queue: true
