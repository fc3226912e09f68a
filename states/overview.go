package states

import "github.com/agenthost/agenthost/fsm"

// Atlas describes the machines for a reader. The tables are the ones that run;
// the purposes and relations summarise what the code around them does.
func Atlas() fsm.Atlas {
	machine := func(chart Chart, purpose string) fsm.Described {
		return fsm.Described{Table: chart.Table(), Purpose: purpose}
	}
	relation := func(from fsm.Name, does string, to fsm.Name) fsm.Relation {
		return fsm.Relation{From: from, Does: does, To: to}
	}
	return fsm.Atlas{
		Machines: []fsm.Described{
			machine(bootstrapChart, "Takes an empty process to a ready session."),
			machine(registrationChart, "Latches what the owners last said about this host."),
			machine(sessionChart, "Replaces a native session that is lost."),
			machine(credentialChart, "Renews the model credential before it expires."),
			machine(suspensionChart, "Puts the host away, and verifies a resume."),
			machine(shutdownChart, "Drains, settles and saves before the process exits."),
			machine(turnChart, "Takes one message to its accounted answer."),
			machine(watchChart, "Polls authority while a send is out."),
			machine(modelChart, "Admits one model request at the gate."),
			machine(toolChart, "Approves one tool call, once."),
			machine(usageChart, "Gets the cost of one model request acknowledged."),
			machine(requestChart, "Serves one read, replay, refresh or decision."),
		},
		Relations: []fsm.Relation{
			relation(BootstrapMachine, "opens the first", SessionMachine),
			relation(SessionMachine, "runs, one at a time, each", TurnMachine),
			relation(TurnMachine, "while sending, allows each", ModelMachine),
			relation(ModelMachine, "is metered as", UsageMachine),
			relation(BootstrapMachine, "binds", RegistrationMachine),
			relation(BootstrapMachine, "redeems the first", CredentialMachine),
			relation(RegistrationMachine, "once lost, aborts", TurnMachine),
			relation(CredentialMachine, "while aging, holds back", ModelMachine),
			relation(SuspensionMachine, "drains", TurnMachine),
			relation(ShutdownMachine, "drains", TurnMachine),
			relation(TurnMachine, "while sending, allows each", ToolMachine),
			relation(TurnMachine, "while sending, runs", WatchMachine),
			relation(WatchMachine, "like every check, updates", RegistrationMachine),
			relation(UsageMachine, "until settled, holds back", TurnMachine),
			relation(RequestMachine, "cancels", TurnMachine),
			relation(RequestMachine, "brings a person's decision to", ToolMachine),
		},
	}
}
