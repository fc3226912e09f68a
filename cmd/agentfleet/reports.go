package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

type formatFlags struct {
	JSON bool `help:"Print JSON."`
}

type usersCmd struct {
	adminFlags
	formatFlags
}

func (c *usersCmd) Run(ctx context.Context) error {
	_, users, err := c.users(ctx, "")
	if err != nil {
		return err
	}
	return show(c.formatFlags, users, "USER\tISSUER\tID\tSESSIONS\tTOKENS TODAY\tTOKENS\tCOST\tREVOKED", func(u owners.UserReport) []string {
		return []string{u.Subject, u.Issuer, u.ID.String(), count(u.Sessions), count(u.Today.Total()), count(u.Spent.Total()), cost(u.Spent), yesNo(u.Revoked)}
	})
}

type sessionsCmd struct {
	adminFlags
	formatFlags
	User string `arg:"" optional:"" help:"A subject, or a user's ID. Default: all users."`
}

func (c *sessionsCmd) Run(ctx context.Context) error {
	server, users, err := c.users(ctx, c.User)
	if err != nil {
		return err
	}
	var sessions []api.Session
	names := map[wire.UUID]string{}
	for _, user := range users {
		own, err := api.ListAll(ctx, server, api.ListQuery{User: user.ID})
		if err != nil {
			return err
		}
		sessions, names[user.ID] = append(sessions, own...), user.Subject
	}
	return show(c.formatFlags, sessions, "USER\tSESSION\tAWAKE\tLAST USED\tTURNS\tTOKENS\tCOST\tTITLE", func(s api.Session) []string {
		used := s.UsedAt.Time().Local().Format(time.DateTime)
		return []string{names[s.User], s.ID.String(), yesNo(s.Awake), used, count(s.Turns), count(s.Spent.Total()), cost(s.Spent), s.Title}
	})
}

type usageCmd struct {
	oneUser
	formatFlags
}

func (c *usageCmd) Run(ctx context.Context) error {
	server, users, err := c.users(ctx, c.User)
	if err != nil {
		return err
	}
	days, err := client.Get[[]owners.DaySpending](ctx, server, api.PathDays+"?user="+users[0].ID.String())
	if err != nil {
		return err
	}
	return show(c.formatFlags, days, "DAY (UTC)\tREQUESTS\tINPUT\tCACHED\tOUTPUT\tESTIMATED\tCOST", func(d owners.DaySpending) []string {
		return []string{d.Day, count(d.Requests), count(d.Input), count(d.Cached), count(d.Output), count(d.Estimated), cost(d.Spending)}
	})
}

type auditCmd struct{ oneUser }

func (c *auditCmd) Run(ctx context.Context) error {
	server, users, err := c.users(ctx, c.User)
	if err != nil {
		return err
	}
	sessions, err := api.ListAll(ctx, server, api.ListQuery{User: users[0].ID})
	if err != nil {
		return err
	}
	type line struct {
		Session wire.UUID `json:"session"`
		wire.AuditEntry
	}
	for _, session := range sessions {
		entries, err := api.ReadAudit(ctx, server, session.ID)
		if err != nil && wire.CodeOf(err) != wire.CodeSessionNotFound { // It may have been deleted meanwhile.
			return err
		}
		for _, entry := range entries {
			if err := printJSON(line{session.ID, entry}); err != nil {
				return err
			}
		}
	}
	return nil
}

func printJSON[T any](value T) error {
	text, err := wire.Encode(value)
	if err == nil {
		_, err = fmt.Println(terminal.EscapeJSON(string(text)))
	}
	return err
}

// show keeps each cell on its line, since users choose their titles and issuers their names.
func show[T any](format formatFlags, rows []T, heading string, cells func(T) []string) error {
	if format.JSON {
		return printJSON(rows)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, row := range rows {
		texts := cells(row)
		for i, text := range texts {
			texts[i] = terminal.Line(text, maxNameBytes)
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	return table.Flush()
}

func count[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func cost(s wire.Spending) string {
	if !s.Priced() {
		return "-"
	}
	return s.Cost.String()
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
