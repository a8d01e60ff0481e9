package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/bits"
	"net/http"

	tb "github.com/tigerbeetle/tigerbeetle-go"

	"lastro/bench/ledgerpb"
)

const bodyBytesMax = 8 << 20

// decimal is a 128-bit number that JSON carries as a string.
type decimal tb.Uint128

// UnmarshalText avoids math/big, which would allocate for every field.
func (value *decimal) UnmarshalText(text []byte) error {
	var low, high uint64
	for _, letter := range text {
		carry, lowTimesTen := bits.Mul64(low, 10)
		overflow, highTimesTen := bits.Mul64(high, 10)
		var lowCarry, highCarry uint64
		low, lowCarry = bits.Add64(lowTimesTen, uint64(letter-'0'), 0)
		high, highCarry = bits.Add64(highTimesTen, carry, lowCarry)
		if letter-'0' > 9 || overflow|highCarry != 0 {
			return errors.New("not a decimal number below 2^128")
		}
	}
	binary.LittleEndian.PutUint64(value[:8], low)
	binary.LittleEndian.PutUint64(value[8:], high)
	return nil
}

type jsonTransfer struct {
	ID              decimal `json:"id"`
	DebitAccountID  decimal `json:"debit_account_id"`
	CreditAccountID decimal `json:"credit_account_id"`
	Amount          decimal `json:"amount"`
	PendingID       decimal `json:"pending_id"`
	UserData128     decimal `json:"user_data_128"`
	UserData64      uint64  `json:"user_data_64,string"`
	UserData32      uint32  `json:"user_data_32"`
	Timeout         uint32  `json:"timeout"`
	Ledger          uint32  `json:"ledger"`
	Code            uint16  `json:"code"`
	Timestamp       uint64  `json:"timestamp,string"`
}

func (transfer *jsonTransfer) event() tb.Transfer {
	return tb.Transfer{
		ID:              tb.Uint128(transfer.ID),
		DebitAccountID:  tb.Uint128(transfer.DebitAccountID),
		CreditAccountID: tb.Uint128(transfer.CreditAccountID),
		Amount:          tb.Uint128(transfer.Amount),
		PendingID:       tb.Uint128(transfer.PendingID),
		UserData128:     tb.Uint128(transfer.UserData128),
		UserData64:      transfer.UserData64,
		UserData32:      transfer.UserData32,
		Timeout:         transfer.Timeout,
		Ledger:          transfer.Ledger,
		Code:            transfer.Code,
		Timestamp:       transfer.Timestamp,
	}
}

type createRequest struct {
	Transfers []jsonTransfer `json:"transfers"`
}

type createResult struct {
	Outcome   string `json:"outcome"`
	Status    string `json:"status"`
	Timestamp uint64 `json:"timestamp,string"`
}

type createResponse struct {
	Results []createResult `json:"results"`
}

var outcomeNames = [...]string{
	ledgerpb.Outcome_OUTCOME_CREATED: "created",
	ledgerpb.Outcome_OUTCOME_EXISTS:  "exists",
	ledgerpb.Outcome_OUTCOME_FAILED:  "failed",
}

func (g *gateway) httpHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/ledger/create_transfers", g.postTransfers)
	return mux
}

func (g *gateway) postTransfers(w http.ResponseWriter, r *http.Request) {
	if !g.authorized(r.Header.Get("Authorization")) {
		http.Error(w, "a valid bearer token is required", http.StatusUnauthorized)
		return
	}
	var request createRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, bodyBytesMax))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	transfers := make([]tb.Transfer, len(request.Transfers))
	for i := range transfers {
		transfers[i] = request.Transfers[i].event()
	}
	results, err := g.ledger.CreateTransfers(transfers)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	response := createResponse{make([]createResult, len(results))}
	for i, result := range results {
		outcome, name, timestamp := verdict(result)
		response.Results[i] = createResult{outcomeNames[outcome], name, timestamp}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(response) // It fails only if the caller has gone.
}
