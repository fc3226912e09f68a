package a2a

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// noise is a new PNG of about four bytes a pixel.
func noise(side int) []byte {
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	must.Get(rand.Read(picture.Pix))
	var file bytes.Buffer
	must.Do(png.Encode(&file, picture))
	return file.Bytes()
}

// withImages claims a wrong media type for each.
func withImages(id, text string, images ...[]byte) *protocol.SendMessageRequest {
	request := message(text)
	request.Message.ID = id
	for _, file := range images {
		request.Message.Parts = append(request.Message.Parts, &protocol.Part{Content: protocol.Raw(file), Filename: "/etc/passwd", MediaType: "text/plain"})
	}
	return request
}

func lastBody(s *harness.Stack) string {
	requests := s.Scripted.Requests()
	return string(requests[len(requests)-1].Body)
}

func isPrompt(e owners.JournalEntry) bool { return e.Role == wire.RoleUser }

func failureOf(t *testing.T, task *protocol.Task) string {
	t.Helper()
	must.Equal(t, "the state", task.Status.State, protocol.TaskStateFailed)
	failure := must.Value(a2a.NoteOf(task))(t).Error
	return failure.Err().Error() + ", sent: " + string(failure.Sent)
}

func TestImagesBelongToTheirMessage(t *testing.T) {
	t.Parallel()
	s, picture := harness.Start(t, obey, func(o *stack.Options) { o.Owners.MaxPromptTokens = 30_000 }), noise(16)
	inline := "data:image/png;base64," + base64.StdEncoding.EncodeToString(picture)
	stored := fmt.Sprintf("[{/etc/passwd image/png %d %s}]", len(picture), wire.HashBytes(picture))
	s.Scripted.SetScript(func(*scripted.Request) scripted.Reply { // It answers with what was durable before the send.
		journal := must.Get(s.Owners.Journal())
		return scripted.Say(fmt.Sprint(journal[slices.IndexFunc(journal, isPrompt)].Attachments))
	})
	for range 2 { // The second host knows the message only from the journal.
		c := connect(t, s, rest)
		must.Equal(t, "the answer", answerOf(t, c.send(withImages("first", "look", picture))), stored)
		for _, other := range [][][]byte{nil, {noise(16)}, {picture, picture}} {
			result, err := c.SendMessage(c.ctx, withImages("first", "look", other...))
			if task, accepted := result.(*protocol.Task); accepted {
				t.Fatalf("other images got a task that is %s", task.Status.State)
			}
			_ = refused(t, err, protocol.ErrServerError, wire.CodeA2AMessageConflict)
		}
		must.OK(t, s.Replace(t.Context()))
	}
	must.Equal(t, "model requests", s.Scripted.Count(), 1)
	must.Contain(t, lastBody(s), inline)
	must.Equal(t, "the name was opened", strings.Contains(lastBody(s), "root:"), false)

	answerOf(t, connect(t, s, rpc).send(withImages("large", "and this", noise(1100))))
	must.Contain(t, lastBody(s), inline)
	must.Equal(t, "images in the conversation", strings.Count(lastBody(s), "data:image/"), 2)
}

func TestImagesAreRefusedClearly(t *testing.T) {
	t.Parallel()
	s, picture := harness.Start(t, obey), noise(16)
	c := connect(t, s, rest)
	for cause, file := range map[string][]byte{"is not a PNG": []byte("%PDF-1.7"), "is damaged": picture[:20]} {
		must.Contain(t, refused(t, c.trySend(withImages("bad", "say x", file)), protocol.ErrUnsupportedContentType, wire.CodeAttachmentInvalid).Detail, cause)
	}

	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if strings.HasPrefix(call.Pattern, wire.PatternAttachments) {
			return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
		}
		return nil
	})
	must.Contain(t, failureOf(t, c.send(withImages("unstored", "say x", picture))), "runtime_attachment_unsupported", "cannot store", "sent: no")
	must.Equal(t, "the prompt was stored", slices.ContainsFunc(must.Value(s.Owners.Journal())(t), isPrompt), false)
	s.Owners.Intercept(func(context.Context, *ownerstest.Call) error { return nil })

	// The runtime decodes only an image that it has to shrink.
	must.Contain(t, failureOf(t, c.send(withImages("cut", "say unseen", picture, noise(1500)[:4<<20]))), "runtime_attachment_invalid", "1 of the 2", "sent: no")

	s.Scripted.SetScript(func(r *scripted.Request) scripted.Reply {
		if bytes.Contains(r.Body, []byte("data:image/")) {
			return scripted.Fail(http.StatusBadRequest, "image_url is only supported by certain models")
		}
		return obey(r)
	})
	must.Contain(t, failureOf(t, c.send(withImages("unseen", "say unseen", picture))), "runtime_attachment_unsupported", "only supported by", "sent: yes")
	must.Equal(t, "the next answer", answerOf(t, c.send(message("say next"))), "next")
	must.Equal(t, "model requests", s.Scripted.Count(), 2)
	must.Equal(t, "the refused prompt is still sent", strings.Contains(lastBody(s), "say unseen"), false)

	for _, blind := range []harness.Option{
		func(o *stack.Options) { o.Model.Options.Vision = new(false) },
		func(o *stack.Options) { o.Model.Hosted, o.Model.Key = true, "ghu_token" }, // The stand-in's catalog has no vision.
	} {
		task := connect(t, harness.Start(t, obey, blind), rest).send(withImages("blind", "say x", picture))
		must.Contain(t, failureOf(t, task), "does not take images", "sent: no")
	}
}

func TestImagesReachTheModelInEveryWireFormat(t *testing.T) {
	for name, provider := range map[string]wire.Provider{
		"responses": {Type: wire.ProviderOpenAI, WireAPI: wire.APIResponses}, "anthropic": {Type: wire.ProviderAnthropic},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, picture := harness.Start(t, scripted.Steps(scripted.View(".")), func(o *stack.Options) { o.Model.Provider, o.Model.API = provider.Type, provider.WireAPI }), noise(16)
			answerOf(t, connect(t, s, rest).send(withImages("first", "look", picture)))
			must.Contain(t, lastBody(s), base64.StdEncoding.EncodeToString(picture))
		})
	}
}
