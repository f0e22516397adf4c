import sys

from oncue.agent.process.supervisor.service import serve

serve(*sys.argv[1:])
