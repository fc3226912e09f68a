package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestSecretLeavesOnlyOnTheWire(t *testing.T) {
	auth := Grant{Purpose: PurposeObserve}.Auth("hunter2")
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q %d", auth, auth, auth, auth.CredentialValue, auth.CredentialValue, auth.CredentialValue)
	for _, handler := range []slog.Handler{slog.NewTextHandler(&out, nil), slog.NewJSONHandler(&out, nil)} {
		slog.New(handler).Info("grant", "auth", auth, "pointer", &auth, "secret", auth.CredentialValue)
	}
	if strings.Contains(out.String(), "hunter2") {
		t.Errorf("leaked: %s", &out)
	}
	back := must.Get(DecodeRequest[Auth](must.Get(Encode(auth))))
	equal(t, back.CredentialValue.Reveal(), "hunter2")
	equal(t, back.Purpose, ProofObserve)
}

func TestTimeSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"2030-01-01T10:05:00.1200000Z":        "2030-01-01T10:05:00.12+00:00",
		"2030-01-01T10:05:00.123456789-05:30": "2030-01-01T10:05:00.1234567-05:30",
		"9999-12-31T23:59:59.9999999+00:00":   "9999-12-31T23:59:59.9999999+00:00",
	} {
		equal(t, must.Get(DecodeReply[Time]([]byte(`"`+text+`"`))).String(), want)
	}
	now := NewTime(time.Date(2030, 1, 1, 2, 0, 0, 199, time.FixedZone("", 3600)))
	equal(t, now.String(), "2030-01-01T01:00:00.0000001+00:00")
	equal(t, must.Get(DecodeReply[Time](must.Get(Encode(now)))), now)
	equal(t, NewTime(time.Time{}).IsZero(), true)
	equal(t, now.After(Time{}) && !now.Before(now), true)
}

func TestDecimalIsExactAndKeepsItsSpelling(t *testing.T) {
	d := must.Get(DecodeReply[Decimal]([]byte("1.50")))
	equal(t, string(must.Get(Encode(d))), "1.50")
	equal(t, d.Cmp(NewDecimal(1500, 3)), 0)
	equal(t, d.Cmp(must.Get(ParseDecimal("1.5000000000000000000000000001"))), -1)
	equal(t, NewDecimal(1, 1).Add(NewDecimal(2, 1)).String(), "0.3")
	equal(t, NewDecimal(100, 0).String(), "100")
	equal(t, NewDecimal(0, 9), Decimal{})
	equal(t, must.Get(ParseDecimal("0.00")).Sign(), 0)
	for _, bad := range []string{"", "1/2", "01", "1.", "NaN", "1e100"} {
		_, err := ParseDecimal(bad)
		equal(t, err != nil, true)
	}
}

func TestEveryCodeHasOneClass(t *testing.T) {
	var declared []Code
	for _, match := range regexp.MustCompile(`(?m)^[^/\n]*"(\w+)"`).FindAllSubmatch(must.Get(os.ReadFile("codes.go")), -1) {
		declared = append(declared, Code(match[1]))
	}
	slices.Sort(declared)
	equal(t, fmt.Sprint(Codes()), fmt.Sprint(declared))
	equal(t, CodeRegistrationStale.Class(), ClassDenied)
	equal(t, CodeToolCallLimitExhausted.Class(), ClassRefused)
	equal(t, Code("runtime_of_another_release").Class(), ClassUnavailable)
	for code, status := range map[Code]int{
		CodeA2AMessageInvalid:          http.StatusBadRequest,
		CodeUnauthenticated:            http.StatusUnauthorized,
		CodeRegistrationStale:          http.StatusForbidden,
		CodeA2AMessageConflict:         http.StatusConflict,
		CodeA2APendingCapacityExceeded: http.StatusTooManyRequests,
		CodeOwnerTimeout:               http.StatusServiceUnavailable,
		CodeToolCallLimitExhausted:     http.StatusForbidden,
	} {
		equal(t, code.Status(), status)
	}
}

func TestErrors(t *testing.T) {
	timeout := Errorf(CodeOwnerTimeout, "events\r\né: %w", context.DeadlineExceeded)
	equal(t, AsError(fmt.Errorf("turn: %w", timeout)), timeout)
	equal(t, errors.Is(timeout, context.DeadlineExceeded), true)
	equal(t, timeout.HeaderDetail(), "events  ?: context deadline exceeded")
	equal(t, timeout.WithSent(SentYes).Sent, SentYes)
	equal(t, timeout.Sent, "")
	equal(t, CodeOf(errors.New("disk full")), CodeExecutionFailed)
	equal(t, AsError(nil), nil)

	equal(t, string(must.Get(Encode(timeout.Body()))), `{"code":"runtime_owner_timeout"}`)
	equal(t, string(must.Get(Encode(Errorf(CodeStartupEvidenceInvalid, "x").Body()))), `{"code":"runtime_startup_evidence_invalid","failure":null}`)
	late := &Error{Code: CodeStartupTimeBudgetExceeded, Failure: &StartupFailure{Kind: FailureTotalExceeded, Phase: PhaseReady}}
	equal(t, *must.Get(DecodeReply[ErrorBody](must.Get(Encode(late.Body())))).Err("", "").Failure, *late.Failure)
}
