-- The database before the change. Run it as a superuser, with `psql --set password=PASSWORD --file seed.sql`.
CREATE ROLE shop LOGIN PASSWORD :'password';
CREATE DATABASE shop OWNER shop;
\connect shop
SET ROLE shop;
CREATE TABLE public.invoices (id integer PRIMARY KEY, amount numeric(12, 2) NOT NULL);
INSERT INTO public.invoices VALUES (1, 19.99), (2, 250.00), (3, 0.05);
