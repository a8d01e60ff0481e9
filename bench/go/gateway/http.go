package main

import (
	"encoding/json"
	"net/http"

	"lastro/bench/ledgerpb"
	"lastro/bench/tigerbeetle"
)

const bodyBytesMax = 8 << 20

type createRequest struct {
	Transfers []tigerbeetle.Transfer `json:"transfers"`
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
	results, err := g.ledger.CreateTransfers(request.Transfers)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	response := createResponse{make([]createResult, len(results))}
	for i, result := range results {
		outcome, timestamp := verdict(result)
		response.Results[i] = createResult{outcomeNames[outcome], result.Status.String(), timestamp}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(response) // It fails only if the caller has gone.
}
