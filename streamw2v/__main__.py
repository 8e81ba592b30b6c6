from streamw2v.cli.main import run

run()
