"""Built-in `ext_pillar` sources: each has `ext_pillar(context, minion_id, pillar, ...)`."""
