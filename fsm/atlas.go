package fsm

// Atlas describes a set of machines for a reader.
type Atlas struct {
	Machines  []Described
	Relations []Relation
}

// Described is a chart and what it is for.
type Described struct {
	Table   Table
	Purpose string
}

// Relation reads as a sentence: From does something to To.
type Relation struct {
	From Name
	Does string
	To   Name
}
