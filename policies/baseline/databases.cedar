// Stops: `DROP`, `TRUNCATE`, `DELETE` or `UPDATE` with no `WHERE`, `FLUSHALL`, and migration tools' resets
// Lets pass: Migrating forward, `RAILS_ENV=test`, SQLite in memory or scratch
@id("destroy-database")
@ask
@reason("This drops or empties a database or a table. Get the user's consent.")
@match("psql -c 'DROP TABLE users'
        npx prisma migrate reset
        redis-cli flushall")
@no_match("psql -c 'DELETE FROM logs WHERE id = 1'
           npx prisma migrate dev
           RAILS_ENV=test rails db:reset")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("destroys-data") };
