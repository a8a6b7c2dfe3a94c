{% from 'shop/server.jinja' import server with context %}
{{ server('application', {'name': pillar['shop_name'], 'database': pillar['db_address']}) }}
