-- MED blocks, and what limits and overdrafts keep about each wallet.

INSERT INTO lastro.reserved_event_prefixes VALUES ('block.'), ('med.');

CREATE TABLE lastro.blocks (
    id uuid PRIMARY KEY,
    key uuid UNIQUE,  -- With the digest, as in payments.
    digest uuid,
    payment uuid,     -- The Pix in question. NULL if the block is known only from the ledger.
    wallet bigint NOT NULL,
    amount bigint NOT NULL,
    funded bigint NOT NULL CHECK (funded >= 0),  -- Its part of the chart's blocked account.
    refunding bigint NOT NULL CHECK (refunding >= 0),
    refunded bigint NOT NULL,
    created_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    fraud boolean NOT NULL,
    confirmed boolean NOT NULL,
    state text NOT NULL
);
CREATE INDEX blocks_by_payment ON lastro.blocks (payment);
CREATE INDEX blocks_by_wallet ON lastro.blocks (wallet, id);
CREATE INDEX blocks_by_state ON lastro.blocks (state, id);
CREATE INDEX blocks_due ON lastro.blocks (expires_at) WHERE state = 'active';
CREATE INDEX blocks_owed ON lastro.blocks (wallet, id)
    WHERE state = 'active' AND amount > funded + refunding + refunded;

CREATE VIEW lastro.shown_blocks AS
SELECT blocks.*, (SELECT id FROM lastro.wallets WHERE serial = wallet) AS wallet_id
FROM lastro.blocks;

-- The balances among the numbers of wallets.standing, for reports.
CREATE VIEW lastro.standings AS
SELECT serial AS wallet, coalesce(standing[6], 0) AS blocked, coalesce(standing[7], 0) AS owed,
       coalesce(standing[10], 0) AS overdraft_limit, coalesce(standing[11], 0) AS overdraft_used
FROM lastro.wallets;
