// The Go gateway that `./dev bench gateway` compares lastro with: grpc-go and net/http in front of
// one shared official client. It serves what the benchmark calls, which is transfers without flags
// and account lookups, and reads the same variables as lastro.
package main

import (
	"crypto/subtle"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"strings"

	tb "github.com/tigerbeetle/tigerbeetle-go"

	"lastro/bench/ledgerpb"
)

type gateway struct {
	ledgerpb.UnimplementedLedgerServer
	ledger tb.Client
	token  []byte
}

func (g *gateway) authorized(header string) bool {
	token, found := strings.CutPrefix(header, "Bearer ")
	return found && subtle.ConstantTimeCompare([]byte(token), g.token) == 1
}

var statusWord = regexp.MustCompile(`ID|[A-Z][a-z]*|[0-9]+`)

// verdict is right for a transfer that is in no chain. It spells the status as lastro does.
func verdict(result tb.CreateTransferResult) (outcome ledgerpb.Outcome, status string, timestamp uint64) {
	switch result.Status {
	case tb.TransferCreated:
		return ledgerpb.Outcome_OUTCOME_CREATED, "created", result.Timestamp
	case tb.TransferExists:
		return ledgerpb.Outcome_OUTCOME_EXISTS, "exists", result.Timestamp
	}
	words := statusWord.FindAllString(strings.TrimPrefix(result.Status.String(), "Transfer"), -1)
	return ledgerpb.Outcome_OUTCOME_FAILED, strings.ToLower(strings.Join(words, "_")), 0
}

func setting(name string) string {
	value := os.Getenv(name)
	if value == "" {
		log.Fatalf("%s is not set", name)
	}
	return value
}

func listen(name string) net.Listener {
	listener, err := net.Listen("tcp", setting(name))
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func main() {
	// Faster than the default, and than collecting only at a memory limit.
	debug.SetGCPercent(800)
	ledger, err := tb.NewClient(tb.ToUint128(0), strings.Split(setting("TB_ADDRESSES"), ","))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := ledger.LookupAccounts([]tb.Uint128{tb.ToUint128(1)}); err != nil {
		log.Fatal(err)
	}
	g := &gateway{ledger: ledger, token: []byte(setting("LASTRO_TOKEN"))}
	grpcListener, httpListener := listen("GRPC_ADDR"), listen("HTTP_ADDR")
	log.Print("ready")
	go func() { log.Fatal(http.Serve(httpListener, g.httpHandler())) }()
	log.Fatal(g.grpcServer().Serve(grpcListener))
}
