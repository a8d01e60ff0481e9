-- The chains, booked or in flight, of the payments $1, whose legs' ids go up to $2. It is one
-- statement so that a chain which is being booked is seen as the one or the other.
SELECT given.first, chain.*
FROM unnest($1::uuid[], $2::uuid[]) AS given (first, last), LATERAL (
    SELECT legs, false FROM lastro.postings WHERE id BETWEEN given.first AND given.last
    UNION ALL
    SELECT legs, true FROM lastro.payments WHERE id = given.first AND next_state IS NOT NULL
    OFFSET 0) AS chain
