package main

import (
	"context"

	"github.com/agenthost/agenthost/effects/copilot/install"
)

type runtimeCmd struct {
	Install installCmd `cmd:"" help:"Fetch the pinned runtime, verify it and print its folder."`
}

type installCmd struct{}

func (*installCmd) Help() string {
	return "It goes into your cache folder, or into $" + install.EnvDir + ". An installed runtime is verified, and replaced if it is damaged."
}

func (*installCmd) Run(ctx context.Context, out *console) error {
	dir, err := install.DefaultDir()
	if err != nil {
		return err
	}
	if err := install.Install(ctx, dir, out.stderr); err != nil {
		return err
	}
	return out.print(dir)
}
