package copilot

import (
	"testing"

	sdk "github.com/github/copilot-sdk/go"
)

func TestALateAssistantIdleNeitherWakesATurnNorEndsTheNext(t *testing.T) {
	fold := func(events ...sdk.SessionEventData) *transcript {
		var so transcript
		for _, data := range events {
			if err := so.add(sdk.SessionEvent{Data: data}); err != nil {
				t.Fatal(err)
			}
		}
		return &so
	}
	if !fold(&sdk.UserMessageData{}, &sdk.SessionIdleData{}, &sdk.AssistantIdleData{}).atRest() {
		t.Error("the aborted turn is no longer at rest")
	}
	if fold(&sdk.AssistantIdleData{}).finished() {
		t.Error("the next turn is finished before it began")
	}
}
