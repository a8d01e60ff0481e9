#!/usr/bin/env bash
# Runs a gateway on a scratch ledger, moves some money, prints calls to paste, and serves until it
# is told to stop. GRPC_ADDR, HTTP_ADDR and METRICS_ADDR move its ports.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
binary=${LASTRO_BUILD:-$root/build}/lastro
grpc=${GRPC_ADDR:-127.0.0.1:50051}
http=${HTTP_ADDR:-127.0.0.1:8080}
metrics=${METRICS_ADDR:-127.0.0.1:9464}
scratch=$(mktemp -d -t lastro-demo.XXXXXX)
gateway=

clean_up() {
    trap '' INT TERM HUP PIPE
    if [ -n "$gateway" ]; then
        kill "$gateway" 2>/dev/null || true
        wait "$gateway" || true
    fi
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# With an empty environment, because a TB_ADDRESSES left in the shell would send the demo's money
# to a real cluster. It is ready when its own log says so: a port may be another server's.
start_gateway() {
    : >"$scratch/log"
    setpriv --pdeathsig TERM env -i "$binary" gateway --data "$scratch" --grpc-addr "$grpc" \
        --http-addr "$http" --metrics-addr "$metrics" \
        --holds-monitor --holds-age-s 0 --holds-interval-ms 1000 >>"$scratch/log" 2>&1 &
    gateway=$!
    until grep -q '"event":"ready"' "$scratch/log"; do
        kill -0 "$gateway" 2>/dev/null ||
            fail "The demo could not start." "$(grep -v '^{' "$scratch/log")" \
                "If a port is taken, stop what has it or choose others:" \
                "  GRPC_ADDR=127.0.0.1:50052 HTTP_ADDR=127.0.0.1:8081 METRICS_ADDR=127.0.0.1:9465 ./dev demo"
        sleep 0.05
    done
    grpc=${grpc/#:/127.0.0.1:} http=${http/#:/127.0.0.1:} metrics=${metrics/#:/127.0.0.1:}
}

call() {
    curl -q -sS --fail-with-body --noproxy '*' --max-time 30 -H @"$scratch/header" \
        --json "$2" "http://$http/v1/ledger/$1"
}

# Makes one call, and shows its outcomes. The demo fails if they are not the expected ones.
step() {
    local story=$1 expected=$2 answer
    answer=$(call "$3" "$4" | jq -r '[.results[]
        | if .outcome == "failed" then "failed: \(.status)" else .outcome end] | unique | join(", ")')
    printf '  %-58s%s\n' "$story" "$answer"
    [ "$answer" = "$expected" ] || fail "Expected: $expected"
}

# A request for one transfer: id, debit account, credit account, amount and perhaps a flag.
transfer() {
    printf '{"transfers": [{"id": "%s", "debit_account_id": "%s", "credit_account_id": "%s", ' "${@:1:3}"
    printf '"amount": "%s", "ledger": 1, "code": 1%s}]}' "$4" "${5:+, \"flags\": [\"$5\"]}"
}

move_money() {
    local wallet='"ledger": 1, "code": 2, "flags": ["debits_must_not_exceed_credits"]'
    echo "Authorization: Bearer $(cat "$scratch/token")" >"$scratch/header"
    step "Open a bank (account 1) and two wallets (2 and 3)" created create_accounts \
        "{\"accounts\": [{\"id\": \"1\", \"ledger\": 1, \"code\": 1},
                         {\"id\": \"2\", $wallet}, {\"id\": \"3\", $wallet}]}"
    step "Deposit 1000 in wallet 2" created create_transfers "$(transfer 101 1 2 1000)"
    step "Pay 250 from wallet 2 to wallet 3" created create_transfers "$(transfer 102 2 3 250)"
    step "Send that payment again, as after a timeout" exists create_transfers \
        "$(transfer 102 2 3 250)"
    step "Hold 700 in wallet 2, for wallet 3" created create_transfers \
        "$(transfer 103 2 3 700 pending)"
    step "Pay 100 more, when only 50 is free" "failed: exceeds_credits" create_transfers \
        "$(transfer 104 2 3 100)"
    echo
    call lookup_accounts '{"ids": ["2", "3"]}' | jq -r '.results[].account
        | ((.credits_posted | tonumber) - (.debits_posted | tonumber)) as $balance
        | "  Wallet \(.id) has \($balance), of which \(.debits_pending) is held"'
}

print_calls() {
    local token grpcurl=grpcurl
    token="-H \"Authorization: Bearer \$(cat $(printf %q "$scratch/token"))\""
    command -v grpcurl >/dev/null || grpcurl="$(printf %q "$root/dev") grpcurl"
    cat <<TEXT

Paste these into another terminal.

# List the holds that are still open
curl -sS $token http://$http/v1/holds

# Settle 600 of the hold, which frees the rest. Run it twice: money moves once
curl -sS $token http://$http/v1/ledger/create_transfers \\
  --json '{"transfers": [{"id": "105", "pending_id": "103", "amount": "600", "flags": ["post_pending_transfer"]}]}'

# Read both wallets, and an account that does not exist
curl -sS $token http://$http/v1/ledger/lookup_accounts \\
  --json '{"ids": ["2", "3", "9"]}'

# Read wallet 2 over gRPC, where an id is 16 little-endian bytes
$grpcurl -plaintext $token \\
  -d '{"ids": ["AgAAAAAAAAAAAAAAAAAAAA=="]}' $grpc lastro.ledger.v1.Ledger/LookupAccounts

# See the metrics
curl -sS http://$metrics/metrics | grep ^tbgw_events

Serving until Ctrl-C (or: kill $$), which deletes the ledger.
TEXT
}

start_gateway
printf 'lastro is serving HTTP on %s and gRPC on %s, with a ledger in %s\n\n' "$http" "$grpc" "$scratch"
move_money
print_calls
wait "$gateway" || fail "The gateway stopped:" "$(tail -n 5 "$scratch/log")"
