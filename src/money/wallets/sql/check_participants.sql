-- How many there are, and one that is indirect and yet another's settler.
SELECT count(*),
       min(ispb) FILTER (WHERE settler IS NOT NULL AND ispb IN (SELECT settler FROM lastro.participants))
FROM lastro.participants
