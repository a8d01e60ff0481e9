package main

import (
	"context"
	"math"

	tb "github.com/tigerbeetle/tigerbeetle-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"lastro/bench/ledgerpb"
)

var errBadRequest = status.Error(codes.InvalidArgument, "a field is out of range or not served")

func (g *gateway) grpcServer() *grpc.Server {
	server := grpc.NewServer(
		grpc.UnaryInterceptor(g.checkToken),
		// A worker for every call in flight keeps its grown stack from call to call.
		grpc.NumStreamWorkers(2048),
		// Fixed windows turn off the pings that estimate bandwidth.
		grpc.StaticStreamWindowSize(4<<20),
		grpc.StaticConnWindowSize(16<<20),
		grpc.ReadBufferSize(128<<10),
		grpc.WriteBufferSize(128<<10),
	)
	ledgerpb.RegisterLedgerServer(server, g)
	return server
}

func (g *gateway) checkToken(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	headers := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(headers) != 1 || !g.authorized(headers[0]) {
		return nil, status.Error(codes.Unauthenticated, "a valid bearer token is required")
	}
	return handler(ctx, request)
}

// fromBytes clears valid unless the field is empty or 16 bytes long.
func fromBytes(field []byte, valid *bool) tb.Uint128 {
	if len(field) != 16 {
		*valid = *valid && len(field) == 0
		return tb.Uint128{}
	}
	return tb.BytesToUint128([16]byte(field))
}

func toBytes(value tb.Uint128) []byte {
	if value == (tb.Uint128{}) {
		return nil
	}
	field := value.Bytes()
	return field[:]
}

func (g *gateway) CreateTransfers(_ context.Context, request *ledgerpb.CreateTransfersRequest) (*ledgerpb.CreateResponse, error) {
	valid := true
	transfers := make([]tb.Transfer, len(request.Transfers))
	for i, transfer := range request.Transfers {
		valid = valid && transfer.Code <= math.MaxUint16 && transfer.Flags == 0
		transfers[i] = tb.Transfer{
			ID:              fromBytes(transfer.Id, &valid),
			DebitAccountID:  fromBytes(transfer.DebitAccountId, &valid),
			CreditAccountID: fromBytes(transfer.CreditAccountId, &valid),
			Amount:          fromBytes(transfer.Amount, &valid),
			PendingID:       fromBytes(transfer.PendingId, &valid),
			UserData128:     fromBytes(transfer.UserData_128, &valid),
			UserData64:      transfer.UserData_64,
			UserData32:      transfer.UserData_32,
			Timeout:         transfer.Timeout,
			Ledger:          transfer.Ledger,
			Code:            uint16(transfer.Code),
			Timestamp:       transfer.Timestamp,
		}
	}
	if !valid {
		return nil, errBadRequest
	}
	results, err := g.ledger.CreateTransfers(transfers)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	answers := make([]*ledgerpb.CreateResult, len(results))
	for i, result := range results {
		outcome, name, timestamp := verdict(result)
		answers[i] = &ledgerpb.CreateResult{Outcome: outcome, Status: name, Timestamp: timestamp}
	}
	return &ledgerpb.CreateResponse{Results: answers}, nil
}

func (g *gateway) LookupAccounts(_ context.Context, request *ledgerpb.LookupRequest) (*ledgerpb.LookupAccountsResponse, error) {
	valid := true
	ids := make([]tb.Uint128, len(request.Ids))
	for i, id := range request.Ids {
		ids[i] = fromBytes(id, &valid)
	}
	if !valid {
		return nil, errBadRequest
	}
	accounts, err := g.ledger.LookupAccounts(ids)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	answers := make([]*ledgerpb.AccountLookup, len(ids))
	for i, id := range ids {
		answers[i] = &ledgerpb.AccountLookup{Id: request.Ids[i]}
		if len(accounts) > 0 && accounts[0].ID == id {
			answers[i].Found = true
			answers[i].Account = accountMessage(&accounts[0])
			accounts = accounts[1:]
		}
	}
	return &ledgerpb.LookupAccountsResponse{Results: answers}, nil
}

func accountMessage(account *tb.Account) *ledgerpb.Account {
	return &ledgerpb.Account{
		Id:             toBytes(account.ID),
		DebitsPending:  toBytes(account.DebitsPending),
		DebitsPosted:   toBytes(account.DebitsPosted),
		CreditsPending: toBytes(account.CreditsPending),
		CreditsPosted:  toBytes(account.CreditsPosted),
		UserData_128:   toBytes(account.UserData128),
		UserData_64:    account.UserData64,
		UserData_32:    account.UserData32,
		Ledger:         account.Ledger,
		Code:           uint32(account.Code),
		Flags:          uint32(account.Flags),
		Timestamp:      account.Timestamp,
	}
}
