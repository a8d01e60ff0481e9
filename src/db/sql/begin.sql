-- For this transaction only. The server gives up when lastro does, so that an instance which has
-- frozen or gone holds no locks. Compiling a query takes longer than any of ours runs.
SELECT set_config('statement_timeout', $1::text, true),
       set_config('idle_in_transaction_session_timeout', $2::text, true),
       set_config('jit', 'off', true),
       CASE current_setting('synchronous_commit')
           WHEN 'off' THEN set_config('synchronous_commit', 'on', true)
       END
