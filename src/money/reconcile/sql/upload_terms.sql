-- The last two say whether the days before and after have statements for the hours next to it.
SELECT day - date 'epoch', dry_run, as_of,
       EXISTS (SELECT FROM lastro.statement_uploads AS eve
               WHERE eve.counts AND eve.day = own.day - 1 AND eve.as_of IS NULL),
       EXISTS (SELECT FROM lastro.statement_uploads AS morrow
               WHERE morrow.counts AND morrow.day = own.day + 1 AND coalesce(
                   morrow.as_of >= (morrow.day + time '03:20') AT TIME ZONE 'UTC', true))
FROM lastro.statement_uploads AS own WHERE id = $1
