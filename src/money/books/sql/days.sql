SELECT day - date '1970-01-01', report ->> 'made_at', report ->> 'made_by',
       report -> 'tie_out' ->> 'status'
FROM lastro.days WHERE day < lastro.sao_paulo_day($1) ORDER BY day DESC LIMIT $2
