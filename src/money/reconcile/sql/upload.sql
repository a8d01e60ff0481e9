SELECT json_strip_nulls(json_build_object(
           'id', id, 'day', to_char(day, 'YYYY-MM-DD'), 'dry_run', dry_run, 'state', state,
           'line_count', line_count, 'checked', checked, 'summary', summary)),
       day - date 'epoch', state = 'receiving', dry_run
FROM lastro.statement_uploads WHERE id = $1
