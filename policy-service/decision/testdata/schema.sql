-- The schema that catalog.txtpb describes.
CREATE TABLE customers (
  id integer PRIMARY KEY, tenant integer NOT NULL, name text, email text, ssn text);
CREATE TABLE orders (
  id integer PRIMARY KEY, tenant integer NOT NULL,
  customer_id integer REFERENCES customers ON DELETE CASCADE, total integer);
CREATE TABLE notes (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text);
CREATE TABLE events (id integer PRIMARY KEY, body text);
CREATE TABLE secrets (id integer PRIMARY KEY, body text);
CREATE VIEW large_orders AS SELECT id, tenant, total FROM orders WHERE total > 100;

CREATE FUNCTION log_event() RETURNS trigger LANGUAGE plpgsql
  AS $$BEGIN INSERT INTO notes (body) VALUES (NEW.body); RETURN NEW; END$$;
CREATE TRIGGER log_event BEFORE INSERT OR UPDATE ON events
  FOR EACH ROW EXECUTE FUNCTION log_event();

CREATE FUNCTION add_tax(amount integer) RETURNS integer LANGUAGE sql IMMUTABLE
  AS 'SELECT amount * 2';
CREATE PROCEDURE close_order(order_id integer) LANGUAGE sql
  AS 'DELETE FROM orders WHERE id = order_id';
