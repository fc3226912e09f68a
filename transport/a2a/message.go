package a2a

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/spec/wire"
)

const plainText = "text/plain"

var errNoPush = refuse(protocol.ErrPushNotificationNotSupported, "subscribe to the task, or poll it")

// readMessage checks a request's form, and returns the turn that it asks for.
func readMessage(request *protocol.SendMessageRequest) (none effects.Message, _ error) {
	message, config := request.Message, configOf(request)
	switch {
	case message == nil:
		return none, wire.Errorf(wire.CodeA2AMessageInvalid, "the request has no message")
	case message.ID == "":
		return none, wire.Errorf(wire.CodeA2AMessageInvalid, "the message needs a messageId")
	case message.Role != protocol.MessageRoleUser:
		return none, wire.Errorf(wire.CodeA2AMessageInvalid, "the role must be %s", protocol.MessageRoleUser)
	case config.PushConfig != nil:
		return none, errNoPush
	case len(config.AcceptedOutputModes) > 0 && !slices.ContainsFunc(config.AcceptedOutputModes, coversText):
		return none, refuse(protocol.ErrUnsupportedContentType, "answers are %s", plainText)
	}
	text, attachments, err := readParts(message.Parts)
	if err != nil {
		return none, err
	}
	options, err := readOptions(request.Metadata, message.Metadata)
	return effects.Message{
		ID: wire.MessageUUID(message.ID), Text: text, Attachments: attachments, Mode: options.DeliveryMode, ReadOnly: options.ReadOnly, Budget: options.Budget,
	}, err
}

func configOf(request *protocol.SendMessageRequest) *protocol.SendMessageConfig {
	return cmp.Or(request.Config, &protocol.SendMessageConfig{})
}

func coversText(mode string) bool {
	return strings.HasPrefix(strings.ToLower(mode), "text") || mode == "*/*"
}

// readParts leaves a file's media type to be read from its bytes.
func readParts(parts protocol.ContentParts) (text string, attachments []wire.AttachedFile, _ error) {
	var texts []string
	for i, part := range parts {
		if part == nil {
			return "", nil, wire.Errorf(wire.CodeA2AMessageInvalid, "part %d is null", i)
		}
		switch content := part.Content.(type) {
		case protocol.Text:
			texts = append(texts, string(content))
		case protocol.Raw:
			attachments = append(attachments, wire.AttachedFile{Name: cmp.Or(part.Filename, "part "+strconv.Itoa(i)), Bytes: content})
		default:
			return "", nil, refuse(protocol.ErrUnsupportedContentType, "part %d is a URL or data, and the host takes only text and the bytes of images", i)
		}
	}
	return strings.Join(texts, "\n"), attachments, nil
}

// readOptions is strict, since an option that went unread could let a turn write.
func readOptions(metadata ...map[string]any) (Options, error) {
	merged := Options{DeliveryMode: wire.DeliveryEnqueue}
	for _, members := range metadata {
		if hasStrayOption(members) {
			return merged, wire.Errorf(wire.CodeA2AMessageInvalid, "deliveryMode, readOnlyToolsOnly, maxTokens and maxCost belong in an object under the metadata key %s", Extension)
		}
		var options Options
		if err := convert(members[Extension], &options, json.RejectUnknownMembers(true)); err != nil {
			return merged, wire.Errorf(wire.CodeA2AMessageInvalid,
				`the metadata under %s may have only deliveryMode ("enqueue" or "immediate"), readOnlyToolsOnly (true or false), maxTokens (a whole number above 0) and maxCost (an amount above 0)`, Extension)
		}
		merged = Options{cmp.Or(options.DeliveryMode, merged.DeliveryMode), merged.ReadOnly || options.ReadOnly, merged.Narrowed(options.Budget)}
	}
	return merged, nil
}

// hasStrayOption finds an option outside the extension's object. Ignoring it would let a turn write or overspend.
func hasStrayOption(members map[string]any) bool {
	for name, value := range members {
		if value != nil && slices.Contains([]string{"deliverymode", "readonlytoolsonly", "maxtokens", "maxcost"}, strings.ToLower(name)) {
			return true
		}
	}
	return false
}
