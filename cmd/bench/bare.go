package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"
)

// bareTools are the ones that the host offers.
var bareTools = []string{"apply_patch", "bash", "create", "edit", "glob", "grep", "read_bash", "rg", "skill", "stop_bash", "view"}

// bareOptions say where a session of the bare SDK runs.
type bareOptions struct {
	launcher, dir, modelURL, model string
	// hooked adds the two callbacks that any guard needs, doing nothing: a tool
	// hook, and a handler that model requests pass through.
	hooked bool
	// capacity, if set, is the most tokens that a prompt may have.
	capacity int64
}

// bare is the SDK with no guard, no confinement and no owner.
type bare struct {
	client  *sdk.Client
	session *sdk.Session
}

func startBare(ctx context.Context, o bareOptions) (*bare, error) {
	state, workspace := filepath.Join(o.dir, "state"), filepath.Join(o.dir, "workspace")
	if err := errors.Join(os.Mkdir(state, 0o700), os.Mkdir(workspace, 0o700)); err != nil {
		return nil, err
	}
	client := &sdk.ClientOptions{
		Connection: sdk.StdioConnection{Path: o.launcher}, Mode: sdk.ModeEmpty,
		BaseDirectory: state, WorkingDirectory: state, UseLoggedInUser: new(false),
		Env: []string{"PATH=/usr/bin:/bin", "HOME=" + state, "TMPDIR=" + state, "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false"},
	}
	session := &sdk.SessionConfig{
		Model: o.model, WorkingDirectory: workspace, Streaming: new(true),
		Provider:            &sdk.ProviderConfig{Type: "openai", BaseURL: o.modelURL, APIKey: "placeholder"},
		AvailableTools:      sdk.NewToolSet().AddBuiltIn(bareTools...).ToSlice(),
		OnPermissionRequest: sdk.PermissionHandler.ApproveAll,
	}
	if o.capacity > 0 {
		session.ModelCapabilities = &rpc.ModelCapabilitiesOverride{Limits: &rpc.ModelCapabilitiesOverrideLimits{MaxPromptTokens: &o.capacity}}
	}
	if o.hooked {
		client.RequestHandler = &sdk.CopilotRequestHandler{Transport: &http.Transport{}}
		session.Hooks = &sdk.SessionHooks{OnPreToolUse: func(sdk.PreToolUseHookInput, sdk.HookInvocation) (*sdk.PreToolUseHookOutput, error) {
			return nil, nil
		}}
	}
	b := &bare{client: sdk.NewClient(client)}
	err := b.client.Start(ctx)
	if err == nil {
		b.session, err = b.client.CreateSession(ctx, session)
	}
	if err != nil {
		b.close()
		return nil, fmt.Errorf("start the bare SDK: %w", err)
	}
	return b, nil
}

func (b *bare) send(ctx context.Context, prompt string) (string, error) {
	event, err := b.session.SendAndWait(ctx, sdk.MessageOptions{Prompt: prompt})
	if err != nil {
		return "", err
	}
	if event != nil {
		if message, ok := event.Data.(*sdk.AssistantMessageData); ok {
			return message.Content, nil
		}
	}
	return "", errors.New("the bare SDK gave no answer")
}

func (b *bare) close() { b.client.ForceStop() }
