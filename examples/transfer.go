// Makes one transfer and learns how it ended. See README.md.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

var client = http.Client{Timeout: 15 * time.Second} // Longer than lastro's own deadline.

// send makes one try, and gives its outcome or not_sent, and why.
func send(body []byte) (outcome, reason string) {
	url := cmp.Or(os.Getenv("LASTRO_URL"), "http://127.0.0.1:8080") + "/v1/ledger/create_transfers"
	request, err := http.NewRequest("POST", url, bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("LASTRO_TOKEN"))
	response, err := client.Do(request)
	if err != nil {
		return "unknown", "no_answer"
	}
	defer response.Body.Close()
	var answer struct {
		Results []struct{ Outcome, Reason string }
		NotSent bool `json:"not_sent"`
		Code    string
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	if err == nil && response.StatusCode == http.StatusOK && len(answer.Results) == 1 {
		return answer.Results[0].Outcome, answer.Results[0].Reason
	}
	// A status proves nothing: a proxy may have given it after the write was applied.
	if err == nil && answer.NotSent {
		return "not_sent", answer.Code
	}
	return "unknown", "no_answer"
}

func settle(transfer map[string]any, tries int) (verdict, why string) {
	body, _ := json.Marshal(map[string]any{"transfers": []any{transfer}}) // The same id every try.
	verdict = "not_sent"
	for attempt := range tries {
		if attempt > 0 {
			time.Sleep(min(50*time.Millisecond<<min(attempt, 6), 3*time.Second))
		}
		switch outcome, reason := send(body); {
		case outcome == "created" || outcome == "exists":
			return "applied", ""
		case outcome == "failed":
			return "failed", reason
		case verdict == "unknown":
			// not_sent speaks for its own try, so it never clears the doubt of an earlier one.
		case outcome == "not_sent":
			why = reason
		default:
			verdict, why = "unknown", reason
		}
	}
	return verdict, why
}

func main() {
	tries, err := strconv.Atoi(cmp.Or(os.Getenv("TRIES"), "6"))
	if err != nil || len(os.Args) != 5 {
		log.Fatal("usage: [TRIES=N] transfer ID DEBIT_ACCOUNT CREDIT_ACCOUNT AMOUNT")
	}
	verdict, why := settle(map[string]any{
		"id": os.Args[1], "debit_account_id": os.Args[2], "credit_account_id": os.Args[3],
		"amount": os.Args[4], "ledger": 1, "code": 1,
	}, tries)
	fmt.Println(strings.TrimSpace(verdict + " " + why))
	os.Exit(map[string]int{"applied": 0, "failed": 1, "not_sent": 1, "unknown": 3}[verdict])
}
