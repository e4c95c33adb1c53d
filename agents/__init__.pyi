from .base import Agent as Agent
from .loading import load_agent as load_agent
from .loading import with_search as with_search
from .mixtures import mixture as mixture
from .networks import Network as Network
from .policies import AgentError as AgentError
from .saving import save_agent as save_agent
