SELECT pix_key FROM lastro.wallets LEFT JOIN lastro.wallet_keys ON wallet_id = id WHERE id = $1
