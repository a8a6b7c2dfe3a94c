{% from 'shop/server.jinja' import server with context %}
{{ server('database', {}) }}
