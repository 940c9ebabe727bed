-- Everyday analytical queries over Pagila, separated by blank lines.

SELECT count(*) FROM film;

SELECT * FROM category ORDER BY name;

select * from actor where last_name like 'W%' order by last_name, first_name;

SELECT title, release_year, length, rating
FROM film
WHERE length > 170
ORDER BY length DESC, title
LIMIT 20;

SELECT DISTINCT rating FROM film ORDER BY rating;

SELECT customer_id, first_name, last_name
FROM customer
WHERE active = 0 OR NOT activebool;

-- Third page of the catalog
SELECT film_id, title, rental_rate
FROM public.film
ORDER BY title, film_id
LIMIT 25 OFFSET 50;

select min(rental_date) first_rental, max(rental_date) last_rental, count(*) n from rental;

SELECT rating, COUNT(*) AS films, ROUND(AVG(length), 1) AS avg_minutes
FROM film
GROUP BY rating
ORDER BY films DESC;

SELECT title, rental_rate, rental_duration
FROM film
WHERE rating IN ('G', 'PG')
  AND length BETWEEN 80 AND 100
  AND rental_rate < 3;

SELECT SUM(amount) AS "Total Revenue", COUNT(*) AS "Payments", ROUND(AVG(amount), 2) AS "Average Payment"
FROM payment;

SELECT staff_id, first_name || ' ' || last_name AS full_name, email, username
FROM staff
WHERE active;

SELECT r.*
FROM rental r
WHERE r.return_date IS NULL
ORDER BY r.rental_id;

select last_name, count(*) from actor group by last_name having count(*) >= 3 order by 2 desc, 1;

SELECT id, name, "zip code", city
FROM customer_list
WHERE country = 'India'
ORDER BY name;

SELECT fid, title, price, length
FROM film_list
WHERE category = 'Comedy' AND rating = 'PG'
ORDER BY title;

SELECT payment_id, customer_id, amount, payment_date
FROM payment
ORDER BY amount DESC, payment_date, payment_id
FETCH FIRST 15 ROWS ONLY;

/* How complete is the address data? */
SELECT count(*) AS addresses,
       count(address2) AS with_second_line,
       count(NULLIF(postal_code, '')) AS with_postal_code,
       count(DISTINCT district) AS districts
FROM address;

SELECT title, round(rental_rate / rental_duration, 2) AS price_per_day
FROM film
ORDER BY price_per_day, title
LIMIT 10;

SELECT public.film.title, public.film.release_year, public.language.name
FROM public.film
JOIN public.language ON public.language.language_id = public.film.language_id
WHERE public.film.length < 50;

-- Best customers by total spend
SELECT c.customer_id, c.first_name, c.last_name, SUM(p.amount) AS total_spent
FROM customer c
JOIN payment p ON p.customer_id = c.customer_id
GROUP BY c.customer_id
ORDER BY total_spent DESC, c.customer_id
LIMIT 10;

SELECT f.film_id, f.title, f.rating, COUNT(r.rental_id) AS times_rented
FROM film AS f
INNER JOIN inventory AS i ON i.film_id = f.film_id
INNER JOIN rental AS r ON r.inventory_id = i.inventory_id
GROUP BY f.film_id
ORDER BY times_rented DESC, f.film_id
LIMIT 20;

select a.actor_id, a.first_name, a.last_name, count(*) as film_count
from actor a
join film_actor fa using (actor_id)
group by 1
order by 4 desc, 1
limit 15;

SELECT c.name, COUNT(fc.film_id) AS films
FROM category c
LEFT JOIN film_category fc ON fc.category_id = c.category_id
GROUP BY c.category_id
ORDER BY c.name;

SELECT f.film_id, f.title, f.length, count(fa.actor_id) cast_size
FROM film f
JOIN film_actor fa ON f.film_id = fa.film_id
GROUP BY 1
HAVING count(fa.actor_id) >= 10
ORDER BY cast_size DESC, f.title;

SELECT c.first_name || ' ' || c.last_name AS customer, count(*) AS rentals, max(r.rental_date) AS latest
FROM customer c, rental r
WHERE r.customer_id = c.customer_id
GROUP BY c.customer_id
HAVING count(*) > 18;

SELECT co.country_id, co.country, count(*) AS cities
FROM country co
JOIN city ci USING (country_id)
GROUP BY co.country_id
HAVING count(*) > 10
ORDER BY cities DESC;

SELECT film.title, film.rental_rate, count(inventory.inventory_id) AS copies
FROM film
LEFT OUTER JOIN inventory ON inventory.film_id = film.film_id
WHERE film.title LIKE 'B%'
GROUP BY film.film_id
ORDER BY film.title;

SELECT customer_id, first_name, last_name, count(payment_id) AS payments, avg(amount)::numeric(6,2) AS avg_payment
FROM customer
JOIN payment USING (customer_id)
GROUP BY customer_id
ORDER BY avg_payment DESC, customer_id
LIMIT 25;

SELECT a.*, count(fa.film_id) AS credits
FROM actor a
LEFT JOIN film_actor fa ON fa.actor_id = a.actor_id
GROUP BY a.actor_id
HAVING count(fa.film_id) < 20;

SELECT s.staff_id, s.first_name, s.last_name, s.username, count(r.rental_id) AS rentals_handled
FROM staff s
LEFT JOIN rental r ON r.staff_id = s.staff_id
GROUP BY s.staff_id
ORDER BY s.staff_id;

SELECT c.customer_id, c.last_name, ci.city, co.country, sum(p.amount) AS revenue
FROM customer c
JOIN address a ON a.address_id = c.address_id
JOIN city ci ON ci.city_id = a.city_id
JOIN country co ON co.country_id = ci.country_id
JOIN payment p ON p.customer_id = c.customer_id
GROUP BY c.customer_id, ci.city_id, co.country_id
ORDER BY revenue DESC, c.customer_id
LIMIT 30;

-- Revenue per copy held
SELECT f.film_id, f.title, f.rental_rate,
       count(DISTINCT i.inventory_id) AS copies,
       round(sum(p.amount) / count(DISTINCT i.inventory_id), 2) AS revenue_per_copy
FROM public.film f
JOIN public.inventory i ON i.film_id = f.film_id
JOIN public.rental r ON r.inventory_id = i.inventory_id
JOIN public.payment p ON p.rental_id = r.rental_id
GROUP BY 1
ORDER BY 5 DESC, 1
LIMIT 20;

select l.language_id, trim(l.name) as language, count(f.film_id) as films, max(f.length) as longest
from language l
left join film f on f.language_id = l.language_id
group by l.language_id;

SELECT a.address_id, a.address, a.district, count(c.customer_id) AS residents
FROM address a
LEFT JOIN customer c ON c.address_id = a.address_id
WHERE a.district IN ('California', 'Texas', 'England')
GROUP BY a.address_id;

SELECT r.rental_id, r.rental_date, r.customer_id, coalesce(sum(p.amount), 0) AS paid
FROM rental r
LEFT JOIN payment p ON p.rental_id = r.rental_id
WHERE r.rental_date >= '2022-05-25' AND r.rental_date < '2022-05-27'
GROUP BY r.rental_id
ORDER BY r.rental_id;

SELECT i.inventory_id, i.film_id, i.store_id, count(r.rental_id) AS turns
FROM inventory i
JOIN rental r USING (inventory_id)
GROUP BY 1
HAVING count(r.rental_id) >= 5;

SELECT f.title, f.description, string_agg(c.name, ', ' ORDER BY c.name) AS categories
FROM film f
JOIN film_category fc ON fc.film_id = f.film_id
JOIN category c ON c.category_id = fc.category_id
WHERE f.release_year = 2020
GROUP BY f.film_id
ORDER BY f.title;

SELECT st.store_id, st.manager_staff_id, st.address_id, count(*) AS customers
FROM store st
JOIN customer cu ON cu.store_id = st.store_id
GROUP BY st.store_id;

SELECT public.customer.customer_id, public.customer.last_name, max(public.payment.amount) AS largest_payment
FROM public.customer
JOIN public.payment ON public.payment.customer_id = public.customer.customer_id
GROUP BY public.customer.customer_id
HAVING max(public.payment.amount) > 10;

SELECT c.name AS category, SUM(p.amount) AS revenue
FROM payment p
JOIN rental r ON r.rental_id = p.rental_id
JOIN inventory i ON i.inventory_id = r.inventory_id
JOIN film_category fc ON fc.film_id = i.film_id
JOIN category c ON c.category_id = fc.category_id
GROUP BY c.name
ORDER BY revenue DESC;

select country, count(*) as customers
from customer
join address using (address_id)
join city using (city_id)
join country using (country_id)
group by country
order by customers desc, country
limit 10;

SELECT f.title, f.release_year
FROM film f, film_actor fa, actor a
WHERE f.film_id = fa.film_id
  AND fa.actor_id = a.actor_id
  AND a.first_name = 'PENELOPE'
  AND a.last_name = 'GUINESS';

-- Films with no copy in stock
SELECT f.film_id, f.title
FROM film f
LEFT JOIN inventory i ON i.film_id = f.film_id
WHERE i.inventory_id IS NULL;

SELECT a1.last_name, a1.first_name AS one_actor, a2.first_name AS other_actor
FROM actor a1
JOIN actor a2 ON a2.last_name = a1.last_name AND a2.actor_id > a1.actor_id
ORDER BY 1, 2, 3;

-- Pairs of actors who work together most often
SELECT x.actor_id AS actor_a, y.actor_id AS actor_b, count(*) AS shared_films
FROM film_actor x
JOIN film_actor y ON x.film_id = y.film_id AND x.actor_id < y.actor_id
GROUP BY x.actor_id, y.actor_id
ORDER BY shared_films DESC, actor_a, actor_b
LIMIT 20;

SELECT ci.city, count(c.customer_id) AS customers
FROM customer c
JOIN address a ON a.address_id = c.address_id
RIGHT JOIN city ci ON ci.city_id = a.city_id
WHERE ci.country_id = (SELECT country_id FROM country WHERE country = 'Canada')
GROUP BY ci.city;

SELECT customer_id, coalesce(r.rentals, 0) AS rentals, coalesce(p.payments, 0) AS payments
FROM (SELECT customer_id, count(*) AS rentals FROM rental WHERE rental_date < '2022-03-01' GROUP BY 1) r
FULL OUTER JOIN (SELECT customer_id, count(*) AS payments FROM payment WHERE payment_date < '2022-02-01' GROUP BY 1) p
USING (customer_id);

SELECT c.name AS category, l.name AS language, count(f.film_id) AS films
FROM category c
CROSS JOIN language l
LEFT JOIN (film_category fc JOIN film f ON f.film_id = fc.film_id)
       ON fc.category_id = c.category_id AND f.language_id = l.language_id
GROUP BY c.name, l.name;

SELECT c.customer_id, c.last_name, latest.rental_id, latest.rental_date
FROM customer c
CROSS JOIN LATERAL (
    SELECT r.rental_id, r.rental_date
    FROM rental r
    WHERE r.customer_id = c.customer_id
    ORDER BY r.rental_date DESC, r.rental_id DESC
    LIMIT 1
) latest
WHERE c.customer_id <= 40;

-- Three longest films in each category
SELECT cat.name, t.title, t.length
FROM category cat,
     LATERAL (SELECT f.title, f.length
              FROM film f
              JOIN film_category fc USING (film_id)
              WHERE fc.category_id = cat.category_id
              ORDER BY f.length DESC, f.film_id
              LIMIT 3) t
ORDER BY cat.name, t.length DESC;

SELECT f.title, stock.copies, stock.first_copy
FROM film f
LEFT JOIN LATERAL (
    SELECT count(*) AS copies, min(inventory_id) AS first_copy
    FROM inventory
    WHERE inventory.film_id = f.film_id
) AS stock ON true
WHERE f.title LIKE 'AL%';

SELECT f.title, l.name AS spoken, COALESCE(ol.name, 'not recorded') AS original
FROM film f
JOIN language l ON l.language_id = f.language_id
LEFT JOIN language ol ON ol.language_id = f.original_language_id
WHERE l.name <> 'English' AND f.rating = 'G';

-- Copies still out, and who has them
SELECT c.first_name, c.last_name, f.title, r.rental_date::date + f.rental_duration AS due_date
FROM rental r
JOIN customer c ON c.customer_id = r.customer_id
JOIN inventory i ON i.inventory_id = r.inventory_id
JOIN film f ON f.film_id = i.film_id
WHERE r.return_date IS NULL
ORDER BY due_date, c.last_name;

SELECT s.store_id, a.address, a.district, ci.city, co.country
FROM store s
JOIN address a USING (address_id)
JOIN city ci USING (city_id)
JOIN country co USING (country_id)
WHERE s.store_id IN (1, 2);

SELECT c.first_name, c.last_name AS customer_surname, a.last_name AS actor_surname
FROM customer c
JOIN actor a ON a.first_name = c.first_name
ORDER BY 1, 2, 3;

SELECT bands.label, count(f.film_id) AS films
FROM (VALUES ('short', 0, 59), ('standard', 60, 119), ('long', 120, 179), ('epic', 180, 999)) AS bands(label, lo, hi)
LEFT JOIN film f ON f.length BETWEEN bands.lo AND bands.hi
GROUP BY bands.label, bands.lo
ORDER BY bands.lo;

select cl.country, count(distinct cl.id) as customers, sum(p.amount) as revenue
from customer_list cl
join payment p on p.customer_id = cl.id
group by cl.country
having sum(p.amount) > 300
order by revenue desc;

SELECT * FROM city JOIN (SELECT country_id, country FROM country) co USING (country_id) WHERE co.country = 'Japan';

SELECT s.first_name, s.last_name, a.address, city.city
FROM public.staff AS s
LEFT JOIN public.address AS a ON a.address_id = s.address_id
LEFT JOIN public.city ON city.city_id = a.city_id;

SELECT rating, rental_rate, count(*) AS films
FROM film
GROUP BY ROLLUP (rating, rental_rate)
ORDER BY rating NULLS LAST, rental_rate NULLS LAST;

SELECT rating, rental_duration, round(avg(length), 1) AS avg_length, GROUPING(rating, rental_duration) AS level
FROM film
GROUP BY CUBE (rating, rental_duration);

SELECT f.rating, c.name AS category, count(DISTINCT f.film_id) AS films
FROM film f
JOIN film_category fc ON fc.film_id = f.film_id
JOIN category c ON c.category_id = fc.category_id
GROUP BY GROUPING SETS ((f.rating), (c.name), ());

SELECT COALESCE(to_char(payment_date, 'YYYY-MM'), 'Total') AS month, sum(amount) AS revenue
FROM payment
GROUP BY ROLLUP (to_char(payment_date, 'YYYY-MM'))
ORDER BY 1;

SELECT country,
       CASE WHEN grouping(city) = 1 THEN 'All cities' ELSE city END AS place,
       count(*) AS customers
FROM customer_list
WHERE country IN ('Brazil', 'Mexico', 'Argentina')
GROUP BY country, ROLLUP (city);

SELECT c.name,
       count(*) FILTER (WHERE f.rating = 'G') AS "G",
       count(*) FILTER (WHERE f.rating = 'PG') AS "PG",
       count(*) FILTER (WHERE f.rating = 'PG-13') AS "PG-13",
       count(*) FILTER (WHERE f.rating = 'R') AS "R"
FROM category c
JOIN film_category fc USING (category_id)
JOIN film f USING (film_id)
GROUP BY c.category_id
ORDER BY c.name;

SELECT c.customer_id, c.first_name, c.last_name,
       SUM(CASE WHEN p.payment_date < '2022-04-01' THEN p.amount ELSE 0 END) AS q1,
       SUM(CASE WHEN p.payment_date >= '2022-04-01' AND p.payment_date < '2022-07-01' THEN p.amount ELSE 0 END) AS q2
FROM customer c
JOIN payment p ON p.customer_id = c.customer_id
GROUP BY 1
ORDER BY 1;

SELECT CASE WHEN amount = 0 THEN 'free'
            WHEN amount < 3 THEN 'low'
            WHEN amount < 7 THEN 'medium'
            ELSE 'high' END AS tier,
       count(*) AS payments,
       sum(amount) AS revenue
FROM payment
GROUP BY tier;

select case rating when 'G' then 'everyone' when 'R' then 'adults' else 'with guidance' end audience,
       count(*) films,
       min(rental_rate) cheapest
from film
group by 1;

-- Share of late returns by rating
SELECT f.rating,
       count(*) AS returned,
       round(100.0 * count(*) FILTER (WHERE r.return_date > r.rental_date + f.rental_duration * INTERVAL '1 day') / count(*), 1) AS pct_late
FROM rental r
JOIN inventory i USING (inventory_id)
JOIN film f USING (film_id)
WHERE r.return_date IS NOT NULL
GROUP BY f.rating;

SELECT c.customer_id, c.last_name,
       bool_or(r.return_date IS NULL) AS has_open_rental,
       bool_and(r.rental_date >= DATE '2022-06-01') AS started_in_summer
FROM customer c
JOIN rental r ON r.customer_id = c.customer_id
GROUP BY c.customer_id;

SELECT width_bucket(length, 40, 200, 8) AS bucket, min(length) AS shortest, max(length) AS longest, count(*) AS films
FROM film
GROUP BY bucket
ORDER BY bucket;

SELECT rating, round(stddev_samp(length), 2) AS sd_length, round(var_pop(rental_rate), 3) AS var_rate
FROM film
GROUP BY rating;

SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) AS median,
       percentile_disc(0.9) WITHIN GROUP (ORDER BY amount) AS p90,
       mode() WITHIN GROUP (ORDER BY amount) AS most_common
FROM payment;

SELECT rating, percentile_disc(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY length) AS length_quartiles
FROM film
GROUP BY rating
ORDER BY rating;

SELECT c.category_id, c.name,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY r.return_date - r.rental_date) AS median_time_out
FROM category c
JOIN film_category fc ON fc.category_id = c.category_id
JOIN inventory i ON i.film_id = fc.film_id
JOIN rental r ON r.inventory_id = i.inventory_id
GROUP BY 1;

SELECT rentals, count(*) AS customers
FROM (SELECT customer_id, count(*) AS rentals FROM rental GROUP BY customer_id) per_customer
GROUP BY rentals
ORDER BY rentals;

SELECT (release_year / 5) * 5 AS period_start, count(*) AS films, sum(length) / 60 AS total_hours
FROM film
GROUP BY (release_year / 5) * 5
ORDER BY period_start;

select category, count(*) titles, round(avg(price), 2) avg_price, max(length) longest
from public.film_list
where rating <> 'NC-17'
group by category
order by avg_price desc;

-- Customers who rented the same film more than once
SELECT r.customer_id, f.film_id, f.title, count(*) AS times
FROM rental r
JOIN inventory i ON i.inventory_id = r.inventory_id
JOIN film f ON f.film_id = i.film_id
GROUP BY r.customer_id, f.film_id
HAVING count(*) > 1;

SELECT title, rating, length, RANK() OVER (PARTITION BY rating ORDER BY length DESC) AS length_rank
FROM film
WHERE length >= 175;

SELECT payment_date::date AS day,
       sum(amount) AS revenue,
       sum(sum(amount)) OVER (ORDER BY payment_date::date) AS running_total
FROM payment
GROUP BY payment_date::date
ORDER BY day;

WITH monthly AS (
    SELECT date_trunc('month', payment_date) AS month, sum(amount) AS revenue
    FROM payment
    GROUP BY 1
)
SELECT month, revenue,
       round(100 * (revenue - lag(revenue) OVER (ORDER BY month)) / NULLIF(lag(revenue) OVER (ORDER BY month), 0), 1) AS growth_pct
FROM monthly;

WITH daily AS (
    SELECT CAST(payment_date AS date) AS d, SUM(amount) AS revenue FROM payment GROUP BY 1
)
SELECT d, revenue, ROUND(AVG(revenue) OVER (ORDER BY d ROWS BETWEEN 6 PRECEDING AND CURRENT ROW), 2) AS moving_avg_7
FROM daily
ORDER BY d;

SELECT *
FROM (
    SELECT c.name AS category, f.title, count(*) AS rentals,
           row_number() OVER (PARTITION BY c.category_id ORDER BY count(*) DESC, f.film_id) AS rn
    FROM category c
    JOIN film_category fc ON fc.category_id = c.category_id
    JOIN film f ON f.film_id = fc.film_id
    JOIN inventory i ON i.film_id = f.film_id
    JOIN rental r ON r.inventory_id = i.inventory_id
    GROUP BY c.category_id, f.film_id
) ranked
WHERE rn <= 3;

SELECT c.customer_id, c.last_name, sum(p.amount) AS spent,
       ntile(4) OVER (ORDER BY sum(p.amount) DESC, c.customer_id) AS quartile
FROM customer c
JOIN payment p USING (customer_id)
GROUP BY c.customer_id;

SELECT rental_id, rental_date,
       rental_date - lag(rental_date) OVER w AS since_previous,
       lead(rental_id) OVER w AS next_rental
FROM rental
WHERE customer_id = 148
WINDOW w AS (ORDER BY rental_date, rental_id);

select rating, count(*) as films, round(100.0 * count(*) / sum(count(*)) over (), 2) as pct
from film
group by rating;

SELECT DISTINCT customer_id,
       first_value(amount) OVER w AS first_amount,
       last_value(amount) OVER w AS last_amount
FROM payment
WHERE customer_id < 50
WINDOW w AS (PARTITION BY customer_id ORDER BY payment_date, payment_id
             ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);

SELECT title, length,
       round(percent_rank() OVER (ORDER BY length)::numeric, 3) AS pct_rank,
       round(cume_dist() OVER (ORDER BY length)::numeric, 3) AS cumulative_share
FROM film
WHERE rating = 'G';

SELECT a.actor_id, a.first_name, a.last_name, COUNT(*) AS films,
       DENSE_RANK() OVER (ORDER BY COUNT(*) DESC) AS position
FROM actor a
JOIN film_actor fa ON fa.actor_id = a.actor_id
JOIN film f ON f.film_id = fa.film_id
WHERE f.rating = 'R'
GROUP BY a.actor_id;

SELECT title, rating, length, length - round(avg(length) OVER (PARTITION BY rating)) AS vs_rating_average
FROM film
WHERE release_year >= 2022;

-- Spend in the 30 days up to each payment
SELECT customer_id, payment_id, amount,
       sum(amount) OVER (PARTITION BY customer_id ORDER BY payment_date
                         RANGE BETWEEN INTERVAL '30 days' PRECEDING AND CURRENT ROW) AS trailing_30_days
FROM payment
WHERE customer_id IN (1, 2, 3, 5);

-- Runs of consecutive days with rentals
WITH days AS (
    SELECT DISTINCT rental_date::date AS d FROM rental
), marked AS (
    SELECT d, d - (row_number() OVER (ORDER BY d))::int AS run FROM days
)
SELECT min(d) AS run_start, max(d) AS run_end, count(*) AS length_days
FROM marked
GROUP BY run
ORDER BY run_start;

-- Customers who make up the first fifth of revenue
WITH spend AS (
    SELECT customer_id, sum(amount) AS total FROM payment GROUP BY customer_id
), cumulative AS (
    SELECT s.*, sum(total) OVER (ORDER BY total DESC, customer_id) / sum(total) OVER () AS share
    FROM spend s
)
SELECT customer_id, total, round(share, 4) AS cumulative_share
FROM cumulative
WHERE share <= 0.2;

SELECT film_id, title, count(*) OVER () AS total_matches
FROM film
WHERE description ILIKE '%robot%'
ORDER BY film_id
LIMIT 10;

SELECT DISTINCT ON (customer_id) customer_id, payment_id, amount, payment_date
FROM payment
WHERE customer_id <= 200
ORDER BY customer_id, payment_date DESC, payment_id DESC;

select distinct on (f.rating) f.rating, f.title, f.length
from film f
order by f.rating, f.length, f.film_id;

-- Favorite category of each customer
SELECT DISTINCT ON (cu.customer_id) cu.customer_id, cu.last_name, cat.name AS favorite, count(*) AS rentals
FROM customer cu
JOIN rental r ON r.customer_id = cu.customer_id
JOIN inventory i ON i.inventory_id = r.inventory_id
JOIN film_category fc ON fc.film_id = i.film_id
JOIN category cat ON cat.category_id = fc.category_id
GROUP BY cu.customer_id, cat.category_id
ORDER BY cu.customer_id, count(*) DESC, cat.category_id;

SELECT DISTINCT ON (cl.country) cl.country, cl.name, t.total
FROM customer_list cl
JOIN (SELECT customer_id, sum(amount) total FROM payment GROUP BY customer_id) t ON t.customer_id = cl.id
ORDER BY cl.country, t.total DESC, cl.id;

SELECT title, length FROM film WHERE length = (SELECT max(length) FROM film);

SELECT f.title, f.rating, f.length
FROM film f
WHERE f.title < 'D'
  AND f.length > (SELECT avg(f2.length) + 40 FROM film f2 WHERE f2.rating = f.rating);

SELECT c.customer_id, c.first_name,
       (SELECT count(*) FROM rental r WHERE r.customer_id = c.customer_id) AS rentals,
       (SELECT sum(amount) FROM payment p WHERE p.customer_id = c.customer_id) AS paid
FROM customer c
WHERE c.last_name LIKE 'A%';

select first_name, last_name
from actor
where actor_id in (select actor_id from film_actor
                   where film_id in (select film_id from film where title = 'ACADEMY DINOSAUR'));

SELECT c.customer_id, c.first_name, c.last_name
FROM customer c
WHERE EXISTS (SELECT 1 FROM rental r WHERE r.customer_id = c.customer_id AND r.return_date IS NULL);

SELECT c.customer_id, c.last_name
FROM customer c
WHERE NOT EXISTS (
    SELECT 1
    FROM payment p
    WHERE p.customer_id = c.customer_id
      AND p.payment_date >= TIMESTAMPTZ '2022-07-01 00:00:00+00'
);

SELECT inventory_id, film_id FROM inventory WHERE inventory_id NOT IN (SELECT inventory_id FROM rental);

SELECT title, length
FROM film
WHERE length >= ALL (SELECT length FROM film WHERE rating = 'G' AND rental_rate = 0.99);

SELECT film_id, title
FROM film
WHERE film_id = ANY (SELECT film_id FROM inventory GROUP BY film_id HAVING count(*) = 4)
  AND rating = 'PG';

SELECT rating, title, length
FROM film
WHERE (rating, length) IN (SELECT rating, min(length) FROM film GROUP BY rating);

SELECT c.customer_id, c.first_name, c.last_name, sum(p.amount) AS total
FROM customer c
JOIN payment p ON p.customer_id = c.customer_id
GROUP BY c.customer_id
HAVING sum(p.amount) > (SELECT 1.5 * avg(s) FROM (SELECT sum(amount) AS s FROM payment GROUP BY customer_id) x);

SELECT (SELECT count(*) FROM customer) AS customers,
       (SELECT count(*) FROM film) AS films,
       (SELECT count(*) FROM inventory) AS copies,
       (SELECT count(*) FROM rental) AS rentals,
       (SELECT sum(amount) FROM payment) AS revenue;

SELECT f.title, EXISTS (SELECT * FROM inventory i WHERE i.film_id = f.film_id) AS stocked
FROM film f
WHERE f.title LIKE 'C%';

-- Actors who have never appeared in a G-rated horror film
SELECT a.actor_id, a.first_name, a.last_name
FROM actor a
WHERE NOT EXISTS (
    SELECT 1
    FROM film_actor fa
    JOIN film f ON f.film_id = fa.film_id
    JOIN film_category fc ON fc.film_id = f.film_id
    JOIN category c ON c.category_id = fc.category_id
    WHERE fa.actor_id = a.actor_id AND c.name = 'Horror' AND f.rating = 'G'
);

SELECT a.actor_id, a.first_name, a.last_name
FROM actor a
JOIN film_actor fa USING (actor_id)
JOIN film_category fc USING (film_id)
GROUP BY a.actor_id
HAVING count(DISTINCT fc.category_id) = (SELECT count(*) FROM category);

SELECT f.film_id, f.title, count(i.inventory_id) AS copies,
       (SELECT l.name FROM language l WHERE l.language_id = f.language_id) AS language
FROM film f
JOIN inventory i ON i.film_id = f.film_id
WHERE f.length < 60
GROUP BY f.film_id;

-- Next page after the last name shown
SELECT customer_id, last_name, first_name
FROM customer
WHERE (last_name, customer_id) > ('MILLER', 7)
ORDER BY last_name, customer_id
LIMIT 20;

SELECT first_name FROM actor
INTERSECT
SELECT first_name FROM customer;

SELECT 'actor' AS kind, actor_id AS id, first_name, last_name FROM actor WHERE last_name LIKE 'H%'
UNION ALL
SELECT 'customer', customer_id, first_name, last_name FROM customer WHERE last_name LIKE 'H%'
UNION ALL
SELECT 'staff', staff_id, upper(first_name), upper(last_name) FROM staff
ORDER BY last_name, kind, id;

-- Rented in May but not in June
select customer_id from rental where rental_date >= '2022-05-01' and rental_date < '2022-06-01'
except
select customer_id from rental where rental_date >= '2022-06-01' and rental_date < '2022-07-01'
order by 1;

(SELECT 'longest' AS list, title, length FROM film ORDER BY length DESC, film_id LIMIT 5)
UNION ALL
(SELECT 'shortest', title, length FROM film ORDER BY length, film_id LIMIT 5);

SELECT a.district
FROM address a
WHERE a.address_id IN (SELECT address_id FROM staff UNION SELECT address_id FROM store WHERE store_id <= 2)
UNION
SELECT district FROM address WHERE postal_code LIKE '99%';

SELECT day, sum(went_out) AS rented, sum(came_back) AS returned
FROM (
    SELECT rental_date::date AS day, 1 AS went_out, 0 AS came_back FROM rental
    UNION ALL
    SELECT return_date::date, 0, 1 FROM rental WHERE return_date IS NOT NULL
) movements
GROUP BY day
ORDER BY day;

WITH family_films AS (
    SELECT film_id, title, length, rating FROM film WHERE rating IN ('G', 'PG')
)
SELECT * FROM family_films WHERE length < 60;

-- Recency, frequency and spend scores
WITH activity AS (
    SELECT customer_id, max(payment_date) AS last_paid, count(*) AS frequency, sum(amount) AS spend
    FROM payment
    GROUP BY customer_id
), scored AS (
    SELECT customer_id,
           ntile(3) OVER (ORDER BY last_paid, customer_id) AS r,
           ntile(3) OVER (ORDER BY frequency, customer_id) AS f,
           ntile(3) OVER (ORDER BY spend, customer_id) AS m
    FROM activity
)
SELECT r, f, m, count(*) AS customers
FROM scored
JOIN customer USING (customer_id)
GROUP BY r, f, m
ORDER BY r, f, m;

-- Monthly retention by first rental month
WITH cohorts AS (
    SELECT customer_id, date_trunc('month', min(rental_date))::date AS cohort
    FROM rental
    GROUP BY customer_id
)
SELECT c.cohort, date_trunc('month', r.rental_date)::date AS active_month, count(DISTINCT r.customer_id) AS customers
FROM cohorts c
JOIN rental r ON r.customer_id = c.customer_id
GROUP BY 1, 2
ORDER BY 1, 2;

WITH film_revenue (id, title, revenue) AS MATERIALIZED (
    SELECT f.film_id, f.title, sum(p.amount)
    FROM film f
    JOIN inventory i USING (film_id)
    JOIN rental r USING (inventory_id)
    JOIN payment p USING (rental_id)
    GROUP BY f.film_id
)
SELECT title, revenue
FROM film_revenue
WHERE revenue > 2.5 * (SELECT avg(revenue) FROM film_revenue);

WITH RECURSIVE months(m) AS (
    SELECT DATE '2022-01-01'
    UNION ALL
    SELECT (m + INTERVAL '1 month')::date FROM months WHERE m < DATE '2022-09-01'
)
SELECT m AS month, count(r.rental_id) AS rentals
FROM months
LEFT JOIN rental r ON r.rental_date >= m AND r.rental_date < m + INTERVAL '1 month'
GROUP BY m
ORDER BY m;

-- Degrees of separation from one actor
WITH RECURSIVE reach AS (
    SELECT 1 AS actor_id, 0 AS depth
    UNION
    SELECT other.actor_id, reach.depth + 1
    FROM reach
    JOIN film_actor own ON own.actor_id = reach.actor_id
    JOIN film_actor other ON other.film_id = own.film_id
    WHERE reach.depth < 2
)
SELECT a.actor_id, a.first_name, a.last_name, min(depth) AS degrees
FROM reach
JOIN actor a ON a.actor_id = reach.actor_id
GROUP BY a.actor_id;

-- Balance of one customer, payment by payment
with recursive numbered as (
    select row_number() over (order by payment_date, payment_id) as n, amount
    from payment
    where customer_id = 5
), ledger as (
    select n, amount, 100 - amount as credit_left from numbered where n = 1
    union all
    select x.n, x.amount, greatest(l.credit_left - x.amount, 0)
    from ledger l
    join numbered x on x.n = l.n + 1
)
select * from ledger order by n;

WITH customer AS (
    SELECT customer_id, first_name, last_name FROM public.customer WHERE active = 1
)
SELECT customer.last_name, customer.first_name, count(*) AS free_rentals
FROM customer
JOIN payment ON payment.customer_id = customer.customer_id
WHERE payment.amount = 0
GROUP BY customer.customer_id, customer.last_name, customer.first_name;

-- Films often rented by customers who rented film 1
WITH fans AS (
    SELECT DISTINCT r.customer_id
    FROM rental r JOIN inventory i ON i.inventory_id = r.inventory_id
    WHERE i.film_id = 1
)
SELECT f.title, f.rating, count(DISTINCT r.customer_id) AS shared_customers
FROM fans
JOIN rental r USING (customer_id)
JOIN inventory i USING (inventory_id)
JOIN film f USING (film_id)
WHERE f.film_id != 1
GROUP BY f.film_id
ORDER BY shared_customers DESC, f.film_id
LIMIT 10;

WITH params AS (SELECT DATE '2022-03-01' AS from_date, DATE '2022-03-08' AS to_date, 8.00 AS min_amount)
SELECT p.payment_id, p.customer_id, p.amount
FROM payment p, params
WHERE p.payment_date >= params.from_date
  AND p.payment_date < params.to_date
  AND p.amount >= params.min_amount;

WITH "Stock" AS (
    SELECT film_id, count(*) AS "Copies" FROM inventory GROUP BY film_id
), "Demand" AS (
    SELECT i.film_id, count(*) AS "Rentals" FROM rental r JOIN inventory i USING (inventory_id) GROUP BY i.film_id
)
SELECT f."title" AS "Film", "Copies", "Rentals", round("Rentals"::numeric / "Copies", 2) AS "Rentals per Copy"
FROM "public"."film" f
JOIN "Stock" USING (film_id)
JOIN "Demand" USING (film_id)
ORDER BY "Rentals per Copy" DESC, "Film"
LIMIT 15;

SELECT EXTRACT(HOUR FROM rental_date) AS hour_of_day, COUNT(*) AS rentals
FROM rental
GROUP BY 1
ORDER BY 1;

SELECT to_char(rental_date, 'FMDay') AS weekday, count(*) AS rentals
FROM rental
GROUP BY extract(isodow FROM rental_date), to_char(rental_date, 'FMDay')
ORDER BY extract(isodow FROM rental_date);

select date_trunc('week', payment_date)::date week_start, count(distinct customer_id) paying_customers, sum(amount) revenue
from payment
group by week_start
order by week_start;

SELECT avg(return_date - rental_date) AS average_time_out,
       max(age(return_date, rental_date)) AS longest,
       justify_hours(min(return_date - rental_date)) AS shortest
FROM rental;

SELECT f.film_id, f.title, f.rental_duration,
       round(avg(EXTRACT(EPOCH FROM r.return_date - r.rental_date) / 86400), 2) AS avg_days_kept
FROM film f
JOIN inventory i ON i.film_id = f.film_id
JOIN rental r ON r.inventory_id = i.inventory_id
GROUP BY f.film_id
HAVING avg(r.return_date - r.rental_date) > make_interval(days => f.rental_duration + 3);

SELECT (rental_date AT TIME ZONE 'America/New_York')::date AS local_day, count(*) AS rentals
FROM rental
WHERE rental_date BETWEEN '2022-07-01' AND '2022-07-31 23:59:59'
GROUP BY 1;

SELECT date_part('year', payment_date) AS yr, date_part('quarter', payment_date) AS qtr, sum(amount) AS revenue
FROM payment
GROUP BY yr, qtr;

SELECT c.customer_id, c.last_name, c.create_date,
       min(r.rental_date)::date - c.create_date AS days_to_first_rental,
       DATE '2022-09-01' - max(r.rental_date)::date AS days_idle
FROM customer c
JOIN rental r USING (customer_id)
GROUP BY c.customer_id
ORDER BY days_idle DESC, c.customer_id
LIMIT 40;

SELECT count(*) AS out_during_holiday
FROM rental
WHERE (rental_date, return_date) OVERLAPS (TIMESTAMPTZ '2022-07-14 00:00+00', TIMESTAMPTZ '2022-07-15 00:00+00');

SELECT rental_id, customer_id, inventory_id
FROM rental
WHERE return_date IS NOT NULL
  AND tstzrange(rental_date, return_date) @> '2022-06-05 12:00:00+00'::timestamptz;

SELECT date_bin('6 hours', rental_date, TIMESTAMPTZ '2022-08-01 00:00+00') AS slot, count(*) AS rentals
FROM rental
WHERE rental_date >= make_date(2022, 8, 1)
GROUP BY slot
ORDER BY slot;

SELECT EXTRACT(DOW FROM payment_date) IN (0, 6) AS is_weekend,
       payment_date::time >= TIME '18:00' AS is_evening,
       COUNT(*) AS payments,
       TO_CHAR(SUM(amount), 'FM999,990.00') AS revenue
FROM payment
GROUP BY 1, 2;

-- Daily rentals in June, including days with none
SELECT d::date AS day, coalesce(x.n, 0) AS rentals
FROM generate_series(DATE '2022-06-01', DATE '2022-06-30', INTERVAL '1 day') AS d
LEFT JOIN (SELECT date(rental_date) AS day, count(*) AS n FROM rental GROUP BY 1) x ON x.day = d::date
ORDER BY 1;

SELECT g.lo, g.lo + 14 AS hi, count(f.film_id) AS films, repeat('#', (count(f.film_id) / 5)::int) AS bar
FROM generate_series(45, 180, 15) g(lo)
LEFT JOIN film f ON f.length >= g.lo AND f.length < g.lo + 15
GROUP BY g.lo
ORDER BY g.lo;

select n as missing_film_id
from generate_series(1, 100) n
where not exists (select from inventory where film_id = n);

WITH calendar AS (
    SELECT generate_series('2022-05-23'::timestamptz, '2022-09-05'::timestamptz, '1 week') AS monday
)
SELECT monday::date AS week,
       (SELECT count(*) FROM rental
        WHERE rental_date < monday AND coalesce(return_date, 'infinity') > monday) AS copies_out
FROM calendar;

SELECT initcap(first_name || ' ' || last_name) AS name,
       lower(left(first_name, 1) || last_name) AS login,
       lpad(customer_id::text, 6, '0') AS card_number
FROM customer
ORDER BY customer_id
LIMIT 50;

SELECT title, description FROM film WHERE description ILIKE '%shark%' AND description NOT ILIKE '%shark tank%';

SELECT title FROM film WHERE title ~ '^[AEIOU].*[AEIOU]$' ORDER BY title;

select substring(description from ' in (.*)$') as setting, count(*) as films
from film
group by setting
order by films desc, setting
limit 15;

SELECT split_part(title, ' ', 2) AS second_word, count(*) AS uses
FROM film
GROUP BY 1
HAVING count(*) >= 4;

SELECT word, count(*) AS occurrences
FROM film, regexp_split_to_table(lower(description), '\s+') AS word
WHERE length(word) > 5
GROUP BY word
ORDER BY occurrences DESC, word
LIMIT 25;

SELECT address_id,
       (regexp_match(address, '^(\d+)'))[1]::int AS house_number,
       regexp_replace(address, '^\d+\s+', '') AS street,
       concat_ws(', ', address, NULLIF(address2, ''), district, postal_code) AS label
FROM address
WHERE address ~* '(avenue|boulevard)$';

SELECT SUBSTRING(last_name FROM 1 FOR 1) AS initial, COUNT(*) AS customers, MAX(CHAR_LENGTH(last_name)) AS longest_name
FROM CUSTOMER
GROUP BY 1
ORDER BY 1;

SELECT format('%s (%s, %s min)', initcap(title), release_year, length) AS listing,
       CASE WHEN length(description) > 80 THEN substr(description, 1, 77) || '...' ELSE description END AS blurb
FROM film
WHERE title SIMILAR TO '%(LOVE|HEART|WEDDING)%';

SELECT city, position(' ' IN city) AS first_space, replace(lower(city), ' ', '-') AS slug,
       trim(BOTH '()' FROM substring(city FROM '\(.*\)')) AS other_name
FROM city
WHERE city LIKE '%(%';

SELECT username, split_part(email, '@', 2) AS mail_domain, md5(lower(username)) AS user_key
FROM staff
WHERE email IS NOT NULL AND username NOT LIKE '%\_%';

SELECT DISTINCT title, price
FROM film_list
WHERE actors LIKE '%NICK WAHLBERG%' AND rating IS DISTINCT FROM 'NC-17';

SELECT country FROM country WHERE country ILIKE ANY (ARRAY['%stan', '%land', 'united%']) ORDER BY country COLLATE "C";

SELECT f.film_id, f.title,
       string_agg(initcap(a.first_name) || ' ' || initcap(a.last_name), '; ' ORDER BY a.last_name, a.actor_id) AS "cast"
FROM film f
JOIN film_actor fa ON fa.film_id = f.film_id
JOIN actor a ON a.actor_id = fa.actor_id
WHERE starts_with(f.title, 'DR')
GROUP BY 1;

SELECT title, special_features FROM film WHERE 'Commentaries' = ANY (special_features) AND length < 70;

SELECT feature, count(*) AS films, round(avg(rental_rate), 2) AS avg_rate
FROM film
CROSS JOIN LATERAL unnest(special_features) AS feature
GROUP BY feature
ORDER BY films DESC;

select title, array_to_string(special_features, ' / ') as extras
from film
where special_features @> array['Trailers', 'Deleted Scenes']
  and not special_features && '{Commentaries}';

SELECT cardinality(special_features) AS feature_count, special_features[1] AS first_feature, count(*) AS films
FROM film
GROUP BY 1, 2;

SELECT a.actor_id, a.last_name,
       array_agg(DISTINCT f.rating ORDER BY f.rating) AS ratings,
       (array_agg(f.title ORDER BY f.release_year DESC, f.film_id))[1:3] AS newest_three
FROM actor a
JOIN film_actor fa ON fa.actor_id = a.actor_id
JOIN film f ON f.film_id = fa.film_id
WHERE a.actor_id <= 30
GROUP BY a.actor_id;

SELECT co.country, ARRAY(SELECT ci.city FROM city ci WHERE ci.country_id = co.country_id ORDER BY ci.city, ci.city_id) AS cities
FROM country co
WHERE co.country LIKE 'S%';

SELECT f.title, sf.pos, sf.feature
FROM film f, unnest(f.special_features) WITH ORDINALITY AS sf(feature, pos)
WHERE f.film_id = ANY ('{1,2,4,5,6,7}'::int[]);

SELECT title, unnest(special_features) AS feature, array_length(special_features, 1) AS out_of
FROM film
WHERE film_id BETWEEN 100 AND 120;

SELECT rating, count(*) AS films FROM film WHERE rating < 'R'::mpaa_rating GROUP BY rating ORDER BY rating DESC;

SELECT r.rating, count(f.film_id) AS films
FROM unnest(enum_range(NULL::public.mpaa_rating)) AS r(rating)
LEFT JOIN film f ON f.rating = r.rating
GROUP BY r.rating
ORDER BY r.rating;

SELECT release_year, min(rating) AS mildest, max(rating) AS strictest,
       sum((rating::text LIKE 'PG%')::int) AS guidance_films
FROM film
GROUP BY release_year
ORDER BY release_year;

SELECT json_build_object('id', film_id, 'title', title, 'rating', rating, 'features', special_features) AS film
FROM film
ORDER BY film_id
LIMIT 10;

SELECT c.customer_id, c.last_name,
       jsonb_agg(jsonb_build_object('id', p.payment_id, 'amount', p.amount) ORDER BY p.payment_date, p.payment_id) AS payments
FROM customer c
JOIN payment p ON p.customer_id = c.customer_id
WHERE c.customer_id <= 12
GROUP BY c.customer_id;

SELECT jsonb_object_agg(rating, films) AS films_by_rating
FROM (SELECT rating, count(*) AS films FROM film GROUP BY rating) t;

select row_to_json(t) as doc
from (select customer_id, first_name, last_name, create_date from customer where customer_id < 20) t;

SELECT to_jsonb(a) - 'last_update' AS actor FROM actor a WHERE a.first_name = 'NICK';

WITH docs AS (
    SELECT jsonb_build_object('title', title, 'extras', to_jsonb(special_features),
                              'terms', jsonb_build_object('rate', rental_rate, 'days', rental_duration)) AS doc
    FROM film
)
SELECT doc ->> 'title' AS title, (doc #>> '{terms,rate}')::numeric AS rate, jsonb_array_length(doc -> 'extras') AS extras
FROM docs
WHERE doc -> 'extras' ? 'Trailers' AND doc @> '{"terms": {"days": 7}}';

SELECT json_agg(c ORDER BY c.category_id) AS categories FROM category c;

SELECT wanted.film_id, f.title, wanted.copies * f.rental_rate AS cost
FROM jsonb_to_recordset('[{"film_id": 1, "copies": 2}, {"film_id": 2, "copies": 1}, {"film_id": 4, "copies": 3}]')
     AS wanted(film_id int, copies int)
JOIN film f USING (film_id);

SELECT title, description FROM film WHERE fulltext @@ to_tsquery('english', 'crocodile & boat');

SELECT title, round(ts_rank(fulltext, q)::numeric, 4) AS relevance
FROM film, websearch_to_tsquery('english', '"mad scientist" -drama') q
WHERE fulltext @@ q
ORDER BY relevance DESC, film_id
LIMIT 15;

SELECT title, ts_headline('english', description, plainto_tsquery('english', 'database administrator')) AS snippet
FROM film
WHERE to_tsvector('english', description) @@ plainto_tsquery('english', 'database administrator')
  AND rating = 'PG-13';

select c.name, count(*) as films_about_pets
from film f
join film_category fc on fc.film_id = f.film_id
join category c on c.category_id = fc.category_id
where f.fulltext @@ 'dog | cat'::tsquery
group by c.category_id;

SELECT lexeme, count(*) AS films
FROM film f, unnest(tsvector_to_array(f.fulltext)) AS lexeme
GROUP BY lexeme
ORDER BY films DESC, lexeme
LIMIT 20;

-- Late fees at one dollar a day, capped at five for each rental
SELECT c.customer_id, c.first_name, c.last_name,
       SUM(LEAST(GREATEST(r.return_date::date - r.rental_date::date - f.rental_duration, 0), 5)) AS fees
FROM customer c
JOIN rental r ON r.customer_id = c.customer_id
JOIN inventory i ON i.inventory_id = r.inventory_id
JOIN film f ON f.film_id = i.film_id
WHERE r.return_date IS NOT NULL -- open rentals are billed on return
GROUP BY c.customer_id
ORDER BY fees DESC, c.customer_id
LIMIT 20;

SELECT title,
       length / 60 || 'h ' || length % 60 || 'm' AS runtime,
       ceil(rental_rate * 1.1) - 0.01 AS proposed_rate,
       abs(length - 120) AS minutes_from_two_hours
FROM film
WHERE mod(film_id, 25) = 0;

SELECT a.first_name, a.last_name, sum(p.amount) AS box_office
FROM actor a, film_actor fa, inventory i, rental r, payment p
WHERE fa.actor_id = a.actor_id
  AND i.film_id = fa.film_id
  AND r.inventory_id = i.inventory_id
  AND p.rental_id = r.rental_id
GROUP BY a.actor_id
ORDER BY sum(p.amount) DESC, a.actor_id
LIMIT 10;

-- Data checks, one row each
SELECT 'payments of zero' AS "check", count(*) AS "rows" FROM payment WHERE amount = 0
UNION ALL
SELECT 'returned before rented', count(*) FROM rental WHERE return_date < rental_date
UNION ALL
SELECT 'films without a cast', count(*) FROM film f WHERE NOT EXISTS (SELECT 1 FROM film_actor fa WHERE fa.film_id = f.film_id)
UNION ALL
SELECT 'blank districts', count(*) FROM address WHERE btrim(district) = '';

SELECT p.payment_id, p.payment_date, p.amount, count(r.rental_id) AS matching_rentals
FROM payment p
LEFT JOIN rental r ON r.rental_id = p.rental_id
WHERE p.amount > 10
GROUP BY p.payment_date, p.payment_id;

SELECT f.film_id, f.title, m.metric, m.value
FROM film f
CROSS JOIN LATERAL (VALUES ('minutes', f.length::numeric), ('rate', f.rental_rate), ('days', f.rental_duration)) m(metric, value)
WHERE f.film_id < 15;

SELECT Title, Length
FROM Film
WHERE Rating = 'PG'
ORDER BY Length DESC
FETCH FIRST 5 ROWS WITH TIES;

SELECT c.customer_id, concat(c.last_name, ', ', c.first_name) "Customer Name",
       CASE WHEN c.active = 1 THEN 'active' ELSE 'lapsed' END status,
       count(p.payment_id) march_payments,
       coalesce(sum(p.amount) FILTER (WHERE p.amount >= 5), 0) large_payment_total
FROM customer c
LEFT JOIN payment p ON p.customer_id = c.customer_id
                   AND p.payment_date >= '2022-03-01' AND p.payment_date < '2022-04-01'
GROUP BY 1
ORDER BY c.last_name, c.first_name;

-- Longest time a copy sat on the shelf between rentals
WITH gaps AS (
    SELECT inventory_id,
           lead(rental_date) OVER (PARTITION BY inventory_id ORDER BY rental_date, rental_id) - return_date AS idle
    FROM rental
)
SELECT f.film_id, f.title, max(g.idle) AS longest_idle
FROM gaps g
JOIN inventory i ON i.inventory_id = g.inventory_id
JOIN film f ON f.film_id = i.film_id
GROUP BY f.film_id
ORDER BY longest_idle DESC NULLS LAST, f.film_id
LIMIT 20;

SELECT c1.name AS category, c2.name AS paired_with, count(*) AS films
FROM film_category a
JOIN film_category b ON b.film_id = a.film_id AND b.category_id > a.category_id
JOIN category c1 ON c1.category_id = a.category_id
JOIN category c2 ON c2.category_id = b.category_id
GROUP BY c1.category_id, c2.category_id
ORDER BY films DESC, category, paired_with
LIMIT 12;

SELECT co.country, count(DISTINCT c.customer_id) AS customers,
       round(sum(p.amount) / count(DISTINCT c.customer_id), 2) AS revenue_per_customer,
       round(100 * sum(p.amount) / (SELECT sum(amount) FROM payment), 2) AS pct_of_revenue
FROM country co
JOIN city ci ON ci.country_id = co.country_id
JOIN address a ON a.city_id = ci.city_id
JOIN customer c ON c.address_id = a.address_id
JOIN payment p ON p.customer_id = c.customer_id
GROUP BY co.country_id
HAVING count(DISTINCT c.customer_id) >= 5;

-- Revenue by day the copy went out, for the busiest days
SELECT r.rental_date::date AS day, count(DISTINCT (r.customer_id, r.inventory_id)) AS rentals, sum(p.amount) AS revenue
FROM rental r
LEFT JOIN payment p ON p.rental_id = r.rental_id AND p.customer_id = r.customer_id
GROUP BY 1
ORDER BY rentals DESC, day
LIMIT 7;
