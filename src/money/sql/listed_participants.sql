SELECT ispb, name, compe, access FROM lastro.listed_participants
WHERE list = $1 AND ispb > $3
    AND (upper($2) IN (ispb, compe) OR strpos(upper(plain_name), upper($2 COLLATE "C")) > 0)
ORDER BY ispb LIMIT $4
