# params.yaml is the demo profile. The other profiles are changes to it.
{}
