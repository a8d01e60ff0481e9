-- The global directory of wallets, which regions fill by signed calls.

CREATE TABLE lastro.regions (
    name text COLLATE "C" PRIMARY KEY,
    secret bytea NOT NULL
);

CREATE TABLE lastro.directory_wallets (
    id uuid PRIMARY KEY,
    region text COLLATE "C" NOT NULL REFERENCES lastro.regions ON DELETE CASCADE,
    version bigint NOT NULL,
    tax_id text COLLATE "C" NOT NULL,
    wallet text NOT NULL  -- As JSON.
);
CREATE INDEX directory_wallets_by_holder ON lastro.directory_wallets (tax_id, id);
CREATE INDEX directory_wallets_by_region ON lastro.directory_wallets (region, id);

-- Keeps the latest version of each wallet, and returns for each input, in order, the region that
-- the wallet belongs to and the version that is kept. The region is '' if it was deleted meanwhile.
CREATE FUNCTION lastro.mirror_wallets(ids uuid[], senders text[], versions bigint[], tax_ids text[],
                                      wallets text[])
RETURNS TABLE (owner text, kept bigint) LANGUAGE plpgsql SET enable_seqscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO lastro.directory_wallets AS old
    SELECT DISTINCT ON (id) id, region, version, tax_id, wallet
    FROM unnest(ids, senders, versions, tax_ids, wallets) AS given (id, region, version, tax_id, wallet)
    WHERE region = coalesce((SELECT region FROM lastro.directory_wallets WHERE id = given.id), region)
    ORDER BY id, version DESC
    ON CONFLICT (id) DO UPDATE
    SET version = excluded.version, tax_id = excluded.tax_id, wallet = excluded.wallet
    WHERE old.region = excluded.region AND old.version < excluded.version;
    RETURN QUERY
    SELECT coalesce(region, ''), version FROM unnest(ids) WITH ORDINALITY AS given (id, place)
    LEFT JOIN lastro.directory_wallets USING (id) ORDER BY place;
END
$$;
