#!/usr/bin/env bash
# Runs lastro on a scratch ledger and database, moves money through the gateway and over a simulated
# rail, prints calls to paste, and serves until it is told to stop. GRPC_ADDR, HTTP_ADDR and
# METRICS_ADDR move its ports.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
binary=${LASTRO_BUILD:-$root/build}/lastro
grpc=${GRPC_ADDR:-127.0.0.1:50051}
http=${HTTP_ADDR:-127.0.0.1:8080}
metrics=${METRICS_ADDR:-127.0.0.1:9464}
scratch=$(mktemp -d -t lastro-demo.XXXXXX)
server=
simulator=

stop() {
    if [ -n "$1" ]; then
        kill "$1" 2>/dev/null || true
        wait "$1" || true
    fi
}

clean_up() {
    trap '' INT TERM HUP PIPE
    stop "$simulator"
    stop "$server"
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
start_server() {
    : >"$scratch/log"
    setpriv --pdeathsig TERM env -i "$binary" serve --data "$scratch" --ispb 12345678 \
        --grpc-addr "$grpc" --http-addr "$http" --metrics-addr "$metrics" \
        --webhook-allowed-networks 127.0.0.1 --webhook-retry-ms 500 --rail-inquiry-ms 10000 \
        --money-deadline-ms 20000 --read-deadline-ms 10000 \
        --holds-monitor --holds-age-s 0 --holds-interval-ms 1000 >>"$scratch/log" 2>&1 &
    server=$!
    until grep -q '"event":"ready"' "$scratch/log"; do
        kill -0 "$server" 2>/dev/null ||
            fail "The demo could not start." "$(grep -v '^{' "$scratch/log")" \
                "If a port is taken, stop what has it or choose others:" \
                "  GRPC_ADDR=127.0.0.1:50052 HTTP_ADDR=127.0.0.1:8081 METRICS_ADDR=127.0.0.1:9465 ./dev demo"
        sleep 0.05
    done
    grpc=${grpc/#:/127.0.0.1:} http=${http/#:/127.0.0.1:} metrics=${metrics/#:/127.0.0.1:}
}

# In place of the one that is running, and on the first free port.
start_simulator() {
    local port log=$scratch/simulator.log
    stop "$simulator"
    for port in {8090..8120}; do
        : >"$log"
        setpriv --pdeathsig TERM env -i "$binary" simulate --data "$scratch" --http-addr "$http" \
            --listen "127.0.0.1:$port" --memory "$scratch/rail.jsonl" --play-money "$@" \
            >>"$log" 2>&1 &
        simulator=$!
        while kill -0 "$simulator" 2>/dev/null; do
            if grep -q simulator_ready "$log"; then return; fi
            sleep 0.05
        done
        grep -q 'in use' "$log" || break
    done
    fail "The simulator could not start." "$(cat "$log")"
}

# A path under /v1, and then more of curl's options.
api() {
    curl -q -sS --fail-with-body --noproxy '*' --max-time 30 -H @"$scratch/header" "${@:2}" \
        "http://$http/v1/$1"
}

call() {
    api "ledger/$1" --json "$2"
}

# Shows a step's outcome. The demo fails if it is not the expected one.
show() {
    printf '  %-58s%s\n' "$1" "$3"
    [ "$3" = "$2" ] || fail "Expected: $2"
}

# Makes one call to the ledger, and shows its outcomes.
step() {
    show "$1" "$2" "$(call "$3" "$4" | jq -r '[.results[]
        | if .outcome == "failed" then "failed: \(.status)" else .outcome end] | unique | join(", ")')"
}

# A request for one transfer: id, debit account, credit account, amount and perhaps a flag.
transfer() {
    printf '{"transfers": [{"id": "%s", "debit_account_id": "%s", "credit_account_id": "%s", ' "${@:1:3}"
    printf '"amount": "%s", "ledger": 1, "code": 1%s}]}' "$4" "${5:+, \"flags\": [\"$5\"]}"
}

use_ledger() {
    local wallet='"ledger": 1, "code": 2, "flags": ["debits_must_not_exceed_credits"]'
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

# A request for a Pix of this amount from the demo's wallet, to a key.
pix() {
    printf '{"kind": "pix", "wallet_id": "%s", "amount": "%s", "pix_key": "loja@example.com"}' \
        "$wallet_id" "$1"
}

# The state in which a payment ends.
await() {
    local state
    for _ in {1..600}; do
        state=$(api "payments/$1" | jq -r .state)
        [[ $state =~ ^(pending|resolving|processing)$ ]] || break
        sleep 0.1
    done
    echo "$state"
}

use_rail() {
    local wallet credit payment
    wallet=$(api wallets -H 'Idempotency-Key: demo-wallet' \
        --json '{"holder": {"name": "Titular de Teste", "tax_id": "390.533.447-05"}}')
    wallet_id=$(jq -r .id <<<"$wallet")
    show "Open a customer's wallet" active "$(jq -r .state <<<"$wallet")"
    credit=$(jq --arg id "E99999A04$(date -u +%Y%m%d%H%M)demo0000001" '{event: "pix.credited",
        end_to_end_id: $id, amount: "500.00", creditor: {branch, number},
        debtor: {ispb: "99999A04", name: "Loja de Teste", tax_id: "12ABC34501DE35"}}' <<<"$wallet")
    show "The rail settles a Pix of R\$ 500.00 for it" applied \
        "$(api rail/events --json "$credit" | jq -r .outcome)"
    show "The rail says so again" duplicate "$(api rail/events --json "$credit" | jq -r .outcome)"
    payment=$(api payments -H 'Idempotency-Key: demo-1' --json "$(pix 120.50)" | jq -r .id)
    show "Pay R\$ 120.50 to a Pix key, through the simulator" settled "$(await "$payment")"
    show "Send that payment again, as after a timeout" "the same payment" \
        "$(api payments -H 'Idempotency-Key: demo-1' --json "$(pix 120.50)" |
            jq -r --arg id "$payment" 'if .id == $id then "the same payment" else .id end')"
    show "Pay R\$ 400.00 more" insufficient_balance \
        "$(api payments -H 'Idempotency-Key: demo-2' --json "$(pix 400.00)" 2>/dev/null | jq -r .code)"
    echo
    api "wallets/$wallet_id" | jq -r '"  The wallet has R$ \(.balance.available)"'
}

print_calls() {
    local token grpcurl=grpcurl
    token="-H \"Authorization: Bearer \$(cat $(printf %q "$scratch/token"))\""
    command -v grpcurl >/dev/null || grpcurl="$(printf %q "$root/dev") grpcurl"
    cat <<TEXT

Paste these into another terminal.

# Pay R\$ 10.00 by Pix. Run it twice: it is one payment, as it now stands
curl -sS $token http://$http/v1/payments -H 'Idempotency-Key: my-first-pix' \\
  --json '$(pix 10.00)'

# Read the wallet's statement
curl -sS $token http://$http/v1/wallets/$wallet_id/statement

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

The console is at http://$http/console, with simulated traffic running.
Its token is $(cat "$scratch/token")

Serving until Ctrl-C (or: kill $$), which deletes the ledger and the database.
TEXT
}

start_server
echo "Authorization: Bearer $(cat "$scratch/token")" >"$scratch/header"
printf 'lastro is serving HTTP on %s and gRPC on %s, with its data in %s\n' "$http" "$grpc" "$scratch"
printf '\nThe gateway, in front of the ledger:\n'
use_ledger
printf '\nThe money path, over a simulated rail:\n'
start_simulator
use_rail
start_simulator --open-wallets 30 --incoming-rate 5 --caller-rate 4 --delay-ms 400 \
    --reject-percent 3 --duplicate-percent 5 --silent-percent 2 --stuck-percent 1
print_calls
wait "$server" || fail "lastro stopped:" "$(tail -n 5 "$scratch/log")"
