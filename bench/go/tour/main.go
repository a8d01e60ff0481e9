// Makes each of the ledger's eight calls with grpc-go and prints what came back, for the tests.
//
//	LASTRO_TOKEN=... tour ADDRESS FIRST_ID
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "lastro/bench/ledgerpb"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func u128(value uint64) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, value), make([]byte, 8)...)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: tour ADDRESS FIRST_ID")
	}
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	ledger := pb.NewLedgerClient(must(grpc.NewClient(os.Args[1], plain)))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("LASTRO_TOKEN"))

	first := must(strconv.ParseUint(os.Args[2], 10, 64))
	one, two := u128(first), u128(first+1<<32)
	low := binary.LittleEndian.Uint64

	history := uint32(pb.AccountFlag_ACCOUNT_FLAG_HISTORY)
	created := must(ledger.CreateAccounts(ctx, &pb.CreateAccountsRequest{Accounts: []*pb.Account{
		{Id: one, UserData_128: one, Ledger: 1, Code: 1, Flags: history},
		{Id: two, UserData_128: one, Ledger: 1, Code: 1},
	}})).Results
	fmt.Println("create_accounts:", created[0].Outcome, created[1].Outcome)

	created = must(ledger.CreateTransfers(ctx, &pb.CreateTransfersRequest{Transfers: []*pb.Transfer{
		{Id: one, DebitAccountId: one, CreditAccountId: two, Amount: u128(25), UserData_128: one,
			Ledger: 1, Code: 1},
		{Id: two, DebitAccountId: one, CreditAccountId: one, Ledger: 1, Code: 1},
	}})).Results
	fmt.Println("create_transfers:", created[0].Outcome, created[1].Outcome, created[1].Status)

	both := &pb.LookupRequest{Ids: [][]byte{one, two}}
	accounts := must(ledger.LookupAccounts(ctx, both)).Results
	fmt.Println("lookup_accounts: credited", low(accounts[1].Account.CreditsPosted))
	transfers := must(ledger.LookupTransfers(ctx, both)).Results
	fmt.Println("lookup_transfers: found", transfers[0].Found, transfers[1].Found)

	debits := &pb.AccountFilter{
		AccountId: one, Limit: 10, Flags: uint32(pb.AccountFilterFlag_ACCOUNT_FILTER_FLAG_DEBITS)}
	statement := must(ledger.GetAccountTransfers(ctx, debits)).Results
	fmt.Println("get_account_transfers: amount", low(statement[0].Amount))
	balances := must(ledger.GetAccountBalances(ctx, debits)).Results
	fmt.Println("get_account_balances: debited", low(balances[0].DebitsPosted))

	marked := &pb.QueryFilter{UserData_128: one, Limit: 10}
	fmt.Println("query_accounts:", len(must(ledger.QueryAccounts(ctx, marked)).Results))
	fmt.Println("query_transfers:", len(must(ledger.QueryTransfers(ctx, marked)).Results))

	var trailer metadata.MD
	short := &pb.CreateAccountsRequest{Accounts: []*pb.Account{{Id: one[:8]}}}
	_, err := ledger.CreateAccounts(ctx, short, grpc.Trailer(&trailer))
	fmt.Println("refusal:", status.Code(err), trailer.Get("lastro-not-sent"))
}
