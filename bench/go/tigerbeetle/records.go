package tigerbeetle

/*
#cgo CFLAGS: -I${SRCDIR}/../../../src
#include "ledger/status.h"

#define STATUS_CASE(constant, name, code) case code: return #name;

static const char *status_name(uint32_t status)
{
    switch (status) { LEDGER_TRANSFER_STATUSES(STATUS_CASE) }
    return "";
}
*/
import "C"

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
)

// Uint128 is laid out as the ledger sends it, and is a decimal string in JSON.
type Uint128 struct {
	Low, High uint64
}

// UnmarshalText reads decimal digits.
func (value *Uint128) UnmarshalText(text []byte) error {
	*value = Uint128{}
	for _, letter := range text {
		carry, low := bits.Mul64(value.Low, 10)
		overflow, high := bits.Mul64(value.High, 10)
		low, lowCarry := bits.Add64(low, uint64(letter-'0'), 0)
		high, highCarry := bits.Add64(high, carry, lowCarry)
		if letter-'0' > 9 || overflow|highCarry != 0 {
			return errors.New("not a decimal number below 2^128")
		}
		*value = Uint128{low, high}
	}
	return nil
}

// MarshalText writes decimal digits.
func (value Uint128) MarshalText() ([]byte, error) {
	if value.High == 0 {
		return strconv.AppendUint(nil, value.Low, 10), nil
	}
	const group = 1e19
	low, rest := bits.Div64(value.High%group, value.Low, group)
	text, _ := Uint128{low, value.High / group}.MarshalText()
	return fmt.Appendf(text, "%019d", rest), nil
}

// Account is laid out as the ledger sends it.
type Account struct {
	ID             Uint128
	DebitsPending  Uint128
	DebitsPosted   Uint128
	CreditsPending Uint128
	CreditsPosted  Uint128
	UserData128    Uint128
	UserData64     uint64
	UserData32     uint32
	_              uint32
	Ledger         uint32
	Code           uint16
	Flags          uint16
	Timestamp      uint64
}

// Transfer is laid out as the ledger takes it.
type Transfer struct {
	ID              Uint128 `json:"id"`
	DebitAccountID  Uint128 `json:"debit_account_id"`
	CreditAccountID Uint128 `json:"credit_account_id"`
	Amount          Uint128 `json:"amount"`
	PendingID       Uint128 `json:"pending_id"`
	UserData128     Uint128 `json:"user_data_128"`
	UserData64      uint64  `json:"user_data_64,string"`
	UserData32      uint32  `json:"user_data_32"`
	Timeout         uint32  `json:"timeout"`
	Ledger          uint32  `json:"ledger"`
	Code            uint16  `json:"code"`
	Flags           uint16  `json:"-"`
	Timestamp       uint64  `json:"timestamp,string"`
}

// Status is the ledger's answer to one transfer.
type Status uint32

// The two statuses that leave the transfer stored.
const (
	Created Status = C.LEDGER_CREATED
	Exists  Status = C.TRANSFER_EXISTS
)

func (status Status) String() string {
	if status == Created {
		return "created"
	}
	return C.GoString(C.status_name(C.uint32_t(status)))
}

// CreateResult is laid out as the ledger sends it.
type CreateResult struct {
	Timestamp uint64
	Status    Status
	_         uint32
}
