// Command officialclient runs all eight operations at an address with TigerBeetle's official Go
// client, and prints what it counted. Its goroutines share one client, which therefore sends
// multi-batch requests.
package main

import (
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"

	tb "github.com/tigerbeetle/tigerbeetle-go"
)

const goroutines, paymentsEach = 100, 10

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: officialclient ADDRESS")
	}
	client := must(tb.NewClient(tb.ToUint128(0), os.Args[1:]))
	defer client.Close()

	mark, debit, credit := tb.ID(), tb.ID(), tb.ID()
	history := tb.AccountFlags{History: true}.ToUint16()
	must(client.CreateAccounts([]tb.Account{
		{ID: debit, UserData128: mark, Ledger: 1, Code: 1},
		{ID: credit, UserData128: mark, Ledger: 1, Code: 1, Flags: history},
	}))

	var created, exists, found atomic.Int64
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for range paymentsEach {
				payment := tb.Transfer{
					ID: tb.ID(), DebitAccountID: debit, CreditAccountID: credit,
					Amount: tb.ToUint128(1), UserData128: mark, Ledger: 1, Code: 1,
				}
				results := must(client.CreateTransfers([]tb.Transfer{payment, payment}))
				if results[0].Status == tb.TransferCreated {
					created.Add(1)
				}
				if results[1].Status == tb.TransferExists {
					exists.Add(1)
				}
				stored := must(client.LookupTransfers([]tb.Uint128{tb.ID(), payment.ID}))
				if len(stored) == 1 && stored[0].Timestamp == results[0].Timestamp {
					found.Add(1)
				}
			}
		})
	}
	group.Wait()

	credits := tb.AccountFilterFlags{Credits: true}.ToUint32()
	byAccount := tb.AccountFilter{AccountID: credit, Limit: 8189, Flags: credits}
	byMark := tb.QueryFilter{UserData128: mark, Limit: 8189}
	fmt.Printf("created=%d exists=%d found=%d credits=%v\n", created.Load(), exists.Load(),
		found.Load(), must(client.LookupAccounts([]tb.Uint128{credit}))[0].CreditsPosted.BigInt())
	fmt.Printf("account_transfers=%d balances=%d accounts=%d transfers=%d\n",
		len(must(client.GetAccountTransfers(byAccount))),
		len(must(client.GetAccountBalances(byAccount))),
		len(must(client.QueryAccounts(byMark))), len(must(client.QueryTransfers(byMark))))
}
