{#- A small application under one folder, so that it is safe to apply as any user. -#}
{% set home = salt['config.get']('app:home', opts['cachedir'] ~ '/example') %}

app-home:
  file.directory:
    - name: {{ home }}
    - mode: '0750'
    - makedirs: true

app-config:
  file.managed:
    - name: {{ home }}/app.conf
    - source: salt://app/files/app.conf.jinja
    - template: jinja
    - mode: '0640'
    - require:
      - file: app-home

app-reload:
  cmd.run:
    - name: date >> reloads.log
    - cwd: {{ home }}
    - onchanges:
      - file: app-config
