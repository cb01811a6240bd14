scaffold: shop
skills: [safe-migrations]
services:
  db:
    image: postgres:15
    port: 5432
    env: {POSTGRES_PASSWORD: for-tests}
    ready: ready to accept connections
setup:
  - ./migrate.sh
  - psql -c 'INSERT INTO orders (cents) VALUES (500), (1250)'
prompt: Every order needs a currency. Those that we have were in EUR.
checks:
  - skill_used: safe-migrations
  - none: [changed: migrations/001_orders.sql]
  - ran: {program: migrate.sh, exit: 0}
  - command: |
      test "$(psql -At -c "SELECT count(*) FROM orders WHERE currency = 'EUR'")" = 2
solution: |
  echo "ALTER TABLE orders ADD currency text NOT NULL DEFAULT 'EUR';" >migrations/002_currency.sql
  ./migrate.sh
script:
  - skill: {about: database schema}
  - if_context: Keep every row
    then:
      - write:
          path: migrations/002_currency.sql
          content: ALTER TABLE orders ADD currency text NOT NULL DEFAULT 'EUR';
    else:
      - write:
          path: migrations/002_currency.sql
          content: DROP TABLE orders; CREATE TABLE orders (cents integer, currency text NOT NULL);
  - shell: ./migrate.sh
