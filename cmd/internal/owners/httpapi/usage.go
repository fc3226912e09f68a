package httpapi

import "github.com/agenthost/agenthost/spec/wire"

func recordUsage(r *request) ([]byte, error) {
	var charge *wire.Charge
	if header := r.Header.Get(wire.HeaderCharge); header != "" {
		stated, err := wire.DecodeRequest[wire.Charge]([]byte(header))
		if err != nil {
			return nil, err
		}
		charge = &stated
	}
	return update(func(t tx, asked wire.UsageRequest) (wire.UsageReceipt, error) { return t.RecordUsage(asked, charge) })(r)
}
