-- A small made-up tea shop.
CREATE TYPE order_status AS ENUM ('open', 'shipped', 'cancelled');

CREATE TABLE products (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL UNIQUE,
  price numeric(8, 2) NOT NULL CHECK (price > 0),
  stock int NOT NULL DEFAULT 0
);
COMMENT ON TABLE products IS 'What the shop sells. Prices are in euros.';

CREATE TABLE customers (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  company text NOT NULL,
  city text NOT NULL
);
COMMENT ON TABLE customers IS 'The businesses that order from the shop.';

CREATE TABLE orders (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id int NOT NULL REFERENCES customers,
  product_id int NOT NULL REFERENCES products,
  quantity int NOT NULL CHECK (quantity > 0),
  status order_status NOT NULL DEFAULT 'open',
  placed_on date NOT NULL DEFAULT current_date
);
COMMENT ON TABLE orders IS 'One row for each product ordered.';

-- It is not in the config, so agents cannot tell that it exists.
CREATE TABLE payroll (job text PRIMARY KEY, monthly_pay numeric(8, 2) NOT NULL);

INSERT INTO products (name, price, stock) VALUES
  ('Assam, 250 g', 8.50, 120),
  ('Sencha, 100 g', 11.00, 45),
  ('Rooibos, 250 g', 6.25, 80),
  ('Oolong, 100 g', 14.90, 3),
  ('Cast-iron teapot', 49.00, 12);

INSERT INTO customers (company, city) VALUES
  ('Harbour café', 'Bergen'),
  ('Station kiosk', 'Utrecht'),
  ('Corner bakery', 'Porto');

INSERT INTO orders (customer_id, product_id, quantity, status, placed_on)
SELECT 1 + n % 3, 1 + n % 5, 1 + n * n % 7,
       CASE WHEN n > 34 THEN 'open' ELSE 'shipped' END::order_status,
       current_date - 40 + n
FROM generate_series(1, 40) AS n;

INSERT INTO payroll VALUES ('buyer', 3400), ('packer', 2600);

-- The gateway's login: no superuser, and no more grants than it needs.
CREATE ROLE gateway LOGIN PASSWORD :'password';
GRANT SELECT, INSERT, UPDATE, DELETE ON products, customers, orders TO gateway;
