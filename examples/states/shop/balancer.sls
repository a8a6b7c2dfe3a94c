{% from 'shop/server.jinja' import server with context %}
{{ server('balancer', {'backends': pillar['backends'].values() | list}) }}
