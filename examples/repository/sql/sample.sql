CREATE TABLE orders (region TEXT, days_ago INTEGER, amount INTEGER);
INSERT INTO orders VALUES ('eu', 1, 120), ('eu', 5, 80), ('eu', 20, 300), ('us', 2, 50);
