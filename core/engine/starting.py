"""From the chosen model, here or on a server, to its engine."""

from pegboard.core.config import Config
from pegboard.core.engine.conversation import Engine
from pegboard.core.engine.local import LocalEngine
from pegboard.core.engine.remote.served import ServedModel, served_model
from pegboard.core.events import Emit, ModelReady, Notice, Progress
from pegboard.core.models.choice import ChatModel, chat_model

Model = ChatModel | ServedModel


async def chosen_model(config: Config, emit: Emit) -> Model:
    """A local one is downloaded if need be."""
    return served_model(config) or await chat_model(config, emit)


async def start_engine(model: Model, config: Config, emit: Emit) -> Engine:
    engine: Engine
    emit(Progress("load", model.name))
    try:
        if isinstance(model, ChatModel):
            engine, name = await LocalEngine.start(model, config), model.name
        else:
            from pegboard.core.engine.remote.connect import connect

            engine, name = await connect(model, config, emit)
    finally:
        emit(Progress("load", model.name, finished=True))
    emit(ModelReady(name, engine.mode, engine.context, engine.elsewhere))
    if host := engine.elsewhere:
        hint = "The chat, its attachments and its tools' results are sent there."
        emit(Notice(f"The model is not on this machine: it runs on {host}.", hint))
    return engine
