{#- A database, two applications and a load balancer: trona-run state.orchestrate shop.deploy -#}

database:
  salt.state:
    - tgt: db1
    - sls: shop.database
    - export:
        shop_name: The example shop
        db_address: {from: shop.address, arg: [database]}

applications:
  salt.state:
    - tgt: web*
    - sls: shop.application
    - batch: 1
    - failhard: true
    - consume: [shop_name, db_address]
    - export:
        backends: {from: shop.address, arg: [application], each: true}

balancer:
  salt.state:
    - tgt: web1
    - sls: shop.balancer
    - consume: [backends]
    - export:
        shop_address: {from: shop.address, arg: [balancer]}

visit:
  salt.function:
    - name: shop.visit
    - tgt: web1
    - require:
      - value: shop_address
