// The Go gateway that `./dev bench gateway` compares lastro with: grpc-go and net/http in front of
// one shared session. It serves what the benchmark calls, which is transfers without flags and
// account lookups, and reads the same variables as lastro.
package main

import (
	"crypto/subtle"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"

	"lastro/bench/ledgerpb"
	"lastro/bench/tigerbeetle"
)

type gateway struct {
	ledgerpb.UnimplementedLedgerServer
	ledger *tigerbeetle.Client
	token  []byte
}

func (g *gateway) authorized(header string) bool {
	token, found := strings.CutPrefix(header, "Bearer ")
	return found && subtle.ConstantTimeCompare([]byte(token), g.token) == 1
}

// verdict is right for a transfer that is in no chain.
func verdict(result tigerbeetle.CreateResult) (outcome ledgerpb.Outcome, timestamp uint64) {
	switch result.Status {
	case tigerbeetle.Created:
		return ledgerpb.Outcome_OUTCOME_CREATED, result.Timestamp
	case tigerbeetle.Exists:
		return ledgerpb.Outcome_OUTCOME_EXISTS, result.Timestamp
	}
	return ledgerpb.Outcome_OUTCOME_FAILED, 0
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
	ledger, err := tigerbeetle.Open(setting("TB_ADDRESSES"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := ledger.LookupAccounts([]tigerbeetle.Uint128{{Low: 1}}); err != nil {
		log.Fatal(err)
	}
	g := &gateway{ledger: ledger, token: []byte(setting("LASTRO_TOKEN"))}
	grpcListener, httpListener := listen("GRPC_ADDR"), listen("HTTP_ADDR")
	log.Print("ready")
	go func() { log.Fatal(http.Serve(httpListener, g.httpHandler())) }()
	log.Fatal(g.grpcServer().Serve(grpcListener))
}
